#include "rewrite/steps.h"

#include "sass/encode.h"

unsigned site_capture(struct site *site, struct capture capture)
{
    for (unsigned i = 0; i < site->capture_count && i < SITE_MAX_CAPTURES; i++) {
        const struct capture *known = &site->captures[i];
        if (known->kind == capture.kind && known->reg == capture.reg &&
            known->after == capture.after && known->negated == capture.negated &&
            known->number == capture.number)
            return i;
    }
    if (site->capture_count < SITE_MAX_CAPTURES)
        site->captures[site->capture_count] = capture;
    if (capture.kind == CAPTURE_MASK || capture.kind >= CAPTURE_UNIFORM)
        regset_insert(&site->sources, capture.reg);
    site->has_after |= capture.after;
    return site->capture_count++;
}

struct step_builder step_builder_at(struct planner *planner, const struct function *function,
                                    uint32_t index, struct site *site)
{
    const struct sass_insn *insn = &function->insns[index];
    struct capture mask = {CAPTURE_MASK, .reg = insn->guard.reg, .negated = insn->guard.negated};
    if (reg_is_constant(mask.reg))
        mask.reg = REG_PT;

    return (struct step_builder){
        .planner = planner,
        .options = &planner->set->options,
        .site = site,
        .function = function,
        .index = index,
        .insn = insn,
        .common.opcode_id = function->first_opcode_id + index,
        .common.pc = index * SASS_WORD_BYTES,
        .common.mask_word = (uint8_t)site_capture(site, mask),
        /* The second half of a probe needs the same lanes, and the chunk, that the first had. */
        .can_follow =
            index == site->first && insn->flow == FLOW_NEXT && !(insn->flags & INSN_YIELDS),
    };
}

struct wire_step step_start(const struct step_builder *builder)
{
    struct wire_step step = builder->common;
    step.first_value = (uint32_t)builder->planner->values.count;
    step.flags =
        builder->can_follow && builder->options->after_modes & BIT(step.type) ? WIRE_AFTER : 0;
    return step;
}

void step_finish(struct step_builder *builder, struct wire_step *step)
{
    step->value_count = (uint8_t)((uint32_t)builder->planner->values.count - step->first_value);
    array_push(&builder->planner->steps, *step);
}

void step_add_capture(struct step_builder *builder, struct capture capture, uint8_t number)
{
    struct wire_value value = {
        .word = (uint16_t)site_capture(builder->site, capture),
        .source = capture.kind >= CAPTURE_LANES ? WIRE_LANES : WIRE_UNIFORM,
        .number = number,
    };
    array_push(&builder->planner->values, value);
}

void step_add_numbered(struct step_builder *builder, sass_reg reg, uint8_t number, bool after)
{
    bool is_uniform = reg_is_uniform(reg);
    /* After setmaxnreg, a warp uses more registers than its kernel declares. */
    bool is_named = regset_has(&builder->insn->uses, reg) || regset_has(&builder->insn->defs, reg);
    bool exists = is_uniform || is_named ||
                  reg + (uint32_t)SASS_HIDDEN_REGISTERS < builder->function->source->registers;
    if (reg_is_constant(reg) || !exists) {
        struct wire_value zero = {.source = WIRE_ZERO, .number = number};
        array_push(&builder->planner->values, zero);
        return;
    }
    /* What the instruction does not write is the same before it, and is sent once. */
    struct capture capture = {
        .kind = is_uniform ? CAPTURE_UNIFORM : CAPTURE_LANES,
        .reg = reg,
        .after = after && regset_has(&builder->insn->defs, reg),
    };
    step_add_capture(builder, capture, number);
}

void step_add_inputs(struct step_builder *builder, struct wire_step *step)
{
    const struct sass_insn *insn = builder->insn;
    REGSET_FOR_EACH (reg, &insn->uses) {
        if (reg_is_general(reg) && !(insn->flags & INSN_WGMMA))
            step_add_numbered(builder, reg, (uint8_t)reg, false);
        if (reg_is_uniform(reg)) {
            step_add_numbered(builder, reg, (uint8_t)(reg - REG_UR0), false);
            step->uniform_count++;
        }
    }
}
