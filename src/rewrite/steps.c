#include "rewrite/steps.h"

#include "base/util.h"
#include "probes/time.h"
#include "rewrite/choice.h"
#include "sass/encode.h"
#include "sass/ordering.h"
#include "sass/tma.h"
#include "sass/traced_registers.h"

/* What CUTracer's manual prints as `mem_space`, where it differs from `static_memory_space`. */
enum {
    MANUAL_SPACE_GLOBAL = 1,
    MANUAL_SPACE_LOCAL = 5,
};

struct step_builder {
    struct planner *planner;
    struct site *site;
    const struct sass_dialect *dialect;
    const struct sass_insn *insn;
    struct wire_step common;
    uint32_t after_modes;
    uint32_t register_count;
};

unsigned site_capture(struct site *site, struct capture capture)
{
    for (unsigned i = 0; i < site->capture_count && i < SITE_MAX_CAPTURES; i++) {
        const struct capture *known = &site->captures[i];
        if (known->kind == capture.kind && known->reg == capture.reg &&
            known->after == capture.after && known->negated == capture.negated)
            return i;
    }
    if (site->capture_count < SITE_MAX_CAPTURES)
        site->captures[site->capture_count] = capture;
    if (capture.kind != CAPTURE_SITE && capture.kind != CAPTURE_SPECIAL &&
        capture.kind != CAPTURE_TIME)
        regset_insert(&site->sources, capture.reg);
    site->has_after |= capture.after;
    return site->capture_count++;
}

static uint32_t value_count(const struct planner *planner)
{
    return (uint32_t)(planner->values.size / sizeof(struct wire_value));
}

static struct wire_step start_step(const struct step_builder *builder, enum mode type)
{
    struct wire_step step = builder->common;
    step.type = (uint8_t)type;
    step.first_value = value_count(builder->planner);
    step.flags = builder->after_modes & BIT(type) ? WIRE_AFTER : 0;
    return step;
}

static void finish_step(struct step_builder *builder, struct wire_step *step)
{
    step->value_count = (uint8_t)(value_count(builder->planner) - step->first_value);
    buffer_append(&builder->planner->steps, step, sizeof *step);
}

static void add_captured(struct step_builder *builder, struct capture capture, uint8_t number)
{
    struct wire_value value = {
        .word = (uint16_t)site_capture(builder->site, capture),
        .source = capture.kind == CAPTURE_LANES ? WIRE_LANES : WIRE_UNIFORM,
        .number = number,
    };
    buffer_append(&builder->planner->values, &value, sizeof value);
}

static void add_numbered(struct step_builder *builder, sass_reg reg, uint8_t number, bool after)
{
    bool is_uniform = reg_is_uniform(reg);
    /* After setmaxnreg, a warp uses more registers than its kernel declares. */
    bool is_named = regset_has(&builder->insn->uses, reg) || regset_has(&builder->insn->defs, reg);
    bool exists =
        is_uniform || is_named || reg + (uint32_t)SASS_HIDDEN_REGISTERS < builder->register_count;
    if (reg_is_constant(reg) || !exists) {
        struct wire_value zero = {.source = WIRE_ZERO, .number = number};
        buffer_append(&builder->planner->values, &zero, sizeof zero);
        return;
    }
    /* What the instruction does not write is the same before it, and is sent once. */
    struct capture capture = {
        .kind = is_uniform ? CAPTURE_UNIFORM : CAPTURE_LANES,
        .reg = reg,
        .after = after && regset_has(&builder->insn->defs, reg),
    };
    add_captured(builder, capture, number);
}

static void add_register(struct step_builder *builder, sass_reg reg, bool after)
{
    add_numbered(builder, reg, 0, after);
}

/* Register `offset` of a group that starts at `first`. */
static sass_reg member(sass_reg first, unsigned offset)
{
    return reg_is_constant(first) ? first : (sass_reg)(first + offset);
}

static void add_register_step(struct step_builder *builder)
{
    struct sass_traced_registers traced;
    sass_trace_registers(builder->insn, &traced);

    struct wire_step step = start_step(builder, MODE_REG);
    for (unsigned i = 0; i < traced.count; i++)
        add_numbered(builder, traced.registers[i], (uint8_t)traced.registers[i],
                     step.flags & WIRE_AFTER);
    for (unsigned i = 0; i < traced.uniform_count; i++)
        add_numbered(builder, traced.uniforms[i], traced.uniform_numbers[i],
                     step.flags & WIRE_AFTER);
    step.uniform_count = traced.uniform_count;
    finish_step(builder, &step);
}

/* Every register that the instruction reads, but for a warpgroup MMA's matrices. A `nan_trace`
   record has the result ahead of them. */
static void add_operand_step(struct step_builder *builder, enum mode type)
{
    const struct sass_insn *insn = builder->insn;
    struct wire_step step = start_step(builder, type);
    step.flags = 0;
    if (type == MODE_NAN) {
        REGSET_FOR_EACH (reg, &insn->defs)
            add_numbered(builder, reg, (uint8_t)reg, true);
    }
    REGSET_FOR_EACH (reg, &insn->uses) {
        if (reg_is_general(reg) && !(insn->flags & INSN_WGMMA))
            add_numbered(builder, reg, (uint8_t)reg, false);
        if (reg_is_uniform(reg)) {
            add_numbered(builder, reg, (uint8_t)(reg - REG_UR0), false);
            step.uniform_count++;
        }
    }
    finish_step(builder, &step);
}

/* The address is always taken first, because a load may overwrite it. */
static struct wire_step start_memory_step(struct step_builder *builder, enum mode type,
                                          const struct sass_memory *memory, enum sass_space space)
{
    struct wire_step step = start_step(builder, type);
    step.space = (uint8_t)space;
    step.address_offset = memory->offset;
    step.address_scale = memory->scale;
    if (memory->base_is_pair || memory->uniform_is_pair)
        step.flags |= WIRE_WIDE_ADDRESS;
    add_register(builder, memory->base, false);
    add_register(builder, memory->base_is_pair ? member(memory->base, 1) : REG_RZ, false);
    add_register(builder, memory->uniform, false);
    add_register(builder, memory->uniform_is_pair ? member(memory->uniform, 1) : REG_URZ, false);
    return step;
}

static void add_address_step(struct step_builder *builder, const struct sass_memory *memory,
                             enum sass_space space)
{
    struct wire_step step = start_memory_step(builder, MODE_MEM_ADDR, memory, space);
    if (space == SPACE_GENERIC || space == SPACE_DISTRIBUTED_SHARED) {
        sass_reg second =
            builder->dialect->has_clusters ? SPECIAL_CLUSTER_RANK : SPECIAL_SHARED_WINDOW_LOW;
        step.flags |= space == SPACE_GENERIC ? WIRE_GENERIC_ADDRESS : WIRE_CLUSTER_ADDRESS;
        add_captured(builder, (struct capture){CAPTURE_SPECIAL, .reg = SPECIAL_SHARED_WINDOW}, 0);
        add_captured(builder, (struct capture){CAPTURE_SPECIAL, .reg = second}, 0);
    } else {
        add_register(builder, REG_URZ, false);
        add_register(builder, REG_URZ, false);
    }
    finish_step(builder, &step);
}

static void add_value_step(struct step_builder *builder, const struct sass_memory *memory,
                           enum sass_space space)
{
    struct wire_step step = start_memory_step(builder, MODE_MEM_VALUE, memory, space);
    if (!builder->planner->config->binary_compat && space == SPACE_GLOBAL)
        step.space = MANUAL_SPACE_GLOBAL;
    if (!builder->planner->config->binary_compat && space == SPACE_LOCAL)
        step.space = MANUAL_SPACE_LOCAL;

    /* An atomic counts as a load of the old value, unless it returns none. */
    bool returns = memory->result != REG_RZ;
    bool is_load = returns || !memory->stores;
    sass_reg data = returns ? memory->result : memory->data;
    step.flags |= is_load ? WIRE_LOAD : 0;
    step.access_size = memory->size;
    for (unsigned word = 0, taken = 0; 4 * word < memory->size; word++) {
        sass_reg reg = memory->skipped_words & BIT(word) ? REG_RZ : member(data, taken++);
        add_register(builder, reg, is_load && step.flags & WIRE_AFTER);
    }
    finish_step(builder, &step);
}

/* A record holds 16 bytes for each lane, so an access of 32 makes two. */
static void add_value_steps(struct step_builder *builder, struct sass_memory memory,
                            enum sass_space space)
{
    if (memory.size > 4 * RECORD_MAX_VALUE_WORDS) {
        memory.size /= 2;
        add_value_step(builder, &memory, space);
        memory.offset += memory.size;
        memory.data = memory.upper_data;
        memory.skipped_words >>= RECORD_MAX_VALUE_WORDS;
    }
    add_value_step(builder, &memory, space);
}

static void add_memory_steps(struct step_builder *builder, enum mode type)
{
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    unsigned count = choice_accesses(builder->insn, memory);
    bool is_copy = builder->insn->op == OP_LDGSTS;
    for (unsigned i = 0; i < count; i++) {
        enum sass_space space = is_copy ? SPACE_GLOBAL_TO_SHARED : memory[i].space;
        if (type == MODE_MEM_ADDR)
            add_address_step(builder, &memory[i], space);
        else
            add_value_steps(builder, memory[i], space);
    }
}

static void add_tma_step(struct step_builder *builder)
{
    struct sass_tma tma;
    sass_tma_operands(builder->insn, &tma);

    struct wire_step step = start_step(builder, MODE_TMA);
    step.flags = (tma.is_load ? WIRE_LOAD : 0) | (tma.is_im2col ? WIRE_IM2COL : 0) |
                 (tma.is_multicast ? WIRE_MULTICAST : 0);
    add_captured(builder, (struct capture){CAPTURE_DESCRIPTOR, .reg = tma.descriptor}, 0);
    add_register(builder, tma.descriptor, false);
    add_register(builder, member(tma.descriptor, 1), false);
    add_register(builder, tma.shared, false);
    add_register(builder, tma.barrier, false);
    add_register(builder, tma.multicast, false);
    for (unsigned i = 0; i < (tma.is_gather ? TMA_GATHER_COORDINATES : tma.rank); i++)
        add_register(builder, member(tma.coordinates, i), false);
    finish_step(builder, &step);
}

static void add_time_step(struct step_builder *builder, bool ignores_guard)
{
    static const sass_reg specials[WIRE_TIME_GUARD] = {
        [WIRE_TIME_LOW] = SPECIAL_TIMER_LOW,
        [WIRE_TIME_HIGH] = SPECIAL_TIMER_HIGH,
        [WIRE_TIME_CYCLES] = SPECIAL_CLOCK,
        [WIRE_TIME_SM] = SPECIAL_SM,
    };
    struct wire_step step = start_step(builder, MODE_TIME);
    step.flags = 0;
    if (ignores_guard)
        step.mask_word =
            (uint8_t)site_capture(builder->site, (struct capture){CAPTURE_MASK, .reg = REG_PT});
    for (unsigned i = 0; i < COUNT_OF(specials); i++)
        add_captured(builder, (struct capture){CAPTURE_SPECIAL, .reg = specials[i]}, 0);
    if (builder->common.mask_word < SITE_MAX_CAPTURES)
        add_captured(builder, builder->site->captures[builder->common.mask_word], 0);
    finish_step(builder, &step);
}

/* For a site that has nothing else, and so has no captures yet but its number and its guard. */
static void add_lone_time_step(struct step_builder *builder, bool ignores_guard, bool is_brief)
{
    static const enum time_word words[WIRE_TIME_VALUES] = {
        [WIRE_TIME_LOW] = TIME_WORD_TIMER,      [WIRE_TIME_HIGH] = TIME_WORD_TIMER + 1,
        [WIRE_TIME_CYCLES] = TIME_WORD_ARRIVAL, [WIRE_TIME_SM] = TIME_WORD_SM,
        [WIRE_TIME_GUARD] = TIME_WORD_GUARD,    [WIRE_TIME_DEPARTURE] = TIME_WORD_DEPARTURE,
    };
    struct site *site = builder->site;
    site->is_time_only = true;
    while (site->capture_count < (is_brief ? TIME_BRIEF_WORDS : TIME_WORDS))
        site_capture(site, (struct capture){CAPTURE_TIME, .reg = (sass_reg)site->capture_count});

    struct wire_step step = start_step(builder, MODE_TIME);
    step.flags = 0;
    step.mask_word = ignores_guard ? TIME_WORD_ACTIVE : TIME_WORD_GUARD;
    for (unsigned i = 0; i < COUNT_OF(words); i++) {
        enum time_word word = is_brief && i == WIRE_TIME_CYCLES ? TIME_WORD_DEPARTURE : words[i];
        if (word < site->capture_count)
            add_captured(builder, site->captures[word], 0);
        else
            add_register(builder, REG_URZ, false);
    }
    finish_step(builder, &step);
}

static void add_mask_fact(struct step_builder *builder, enum race_fact fact,
                          struct sass_predicate predicate)
{
    struct capture mask = {CAPTURE_MASK, .reg = predicate.reg, .negated = predicate.negated};
    if (reg_is_constant(mask.reg))
        mask.reg = REG_PT;
    if (mask.reg != REG_PT || mask.negated)
        add_captured(builder, mask, fact);
}

static void add_special_fact(struct step_builder *builder, enum race_fact fact, sass_reg special)
{
    add_captured(builder, (struct capture){CAPTURE_SPECIAL, .reg = special}, fact);
}

static void add_used(struct step_builder *builder, sass_reg first, sass_reg end)
{
    for (sass_reg reg = first; reg < end; reg++) {
        if (regset_has(&builder->insn->uses, reg))
            add_numbered(builder, reg, (uint8_t)(reg - first), false);
    }
}

static void add_race_step(struct step_builder *builder, bool follows_test, bool can_follow)
{
    const struct sass_insn *insn = builder->insn;
    enum sass_role role = sass_role(insn);
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS] = {0};
    sass_memory_operands(insn, memory);

    struct wire_step step = start_step(builder, MODE_RACE);
    step.flags = 0;
    step.mask_word =
        (uint8_t)site_capture(builder->site, (struct capture){CAPTURE_MASK, .reg = REG_PT});
    if (role != ROLE_NONE && role != ROLE_WGMMA && role != ROLE_WGMMA_WAIT)
        add_used(builder, REG_R0, REG_RZ);
    sass_reg result = memory->stores ? memory->result : memory->data;
    if (role == ROLE_ACCESS && can_follow && sass_scope(insn) != SCOPE_WEAK && result != REG_RZ)
        add_numbered(builder, result, REG_RZ, true);

    uint32_t first_uniform = value_count(builder->planner);
    add_mask_fact(builder, RACE_GUARD, insn->guard);
    add_mask_fact(builder, RACE_GATE, sass_gate(insn));
    if (follows_test)
        add_mask_fact(builder, RACE_SUCCEEDED,
                      (struct sass_predicate){insn[-1].operands[0].reg, false});
    if (role != ROLE_NONE && role != ROLE_TENSOR_COPY)
        add_used(builder, REG_UR0, REG_URZ);
    if (memory->space == SPACE_GENERIC) {
        add_special_fact(builder, RACE_SHARED_HIGH, SPECIAL_SHARED_WINDOW);
        add_special_fact(builder, RACE_LOCAL_HIGH, SPECIAL_LOCAL_WINDOW_HIGH);
        add_special_fact(builder, RACE_LOCAL_LOW, SPECIAL_LOCAL_WINDOW_LOW);
        if (!builder->dialect->has_clusters)
            add_special_fact(builder, RACE_SHARED_LOW, SPECIAL_SHARED_WINDOW_LOW);
    }
    step.uniform_count = (uint8_t)(value_count(builder->planner) - first_uniform);
    finish_step(builder, &step);
}

static void add_steps_of(struct step_builder *builder, uint32_t modes)
{
    if (modes & BIT(MODE_OPCODE)) {
        struct wire_step step = start_step(builder, MODE_OPCODE);
        finish_step(builder, &step);
    }
    if (modes & BIT(MODE_REG))
        add_register_step(builder);
    if (modes & BIT(MODE_MEM_ADDR))
        add_memory_steps(builder, MODE_MEM_ADDR);
    if (modes & BIT(MODE_MEM_VALUE))
        add_memory_steps(builder, MODE_MEM_VALUE);
    if (modes & BIT(MODE_TMA))
        add_tma_step(builder);
    if (modes & BIT(MODE_OPERANDS))
        add_operand_step(builder, MODE_OPERANDS);
    if (modes & BIT(MODE_NAN))
        add_operand_step(builder, MODE_NAN);
}

void steps_add(struct planner *planner, const struct function *function, uint32_t index,
               uint32_t modes, struct site *site)
{
    const struct sass_insn *insn = &function->insns[index];
    struct capture mask = {CAPTURE_MASK, .reg = insn->guard.reg, .negated = insn->guard.negated};
    if (reg_is_constant(mask.reg))
        mask.reg = REG_PT;

    /* The second half of a probe needs the same lanes, and the chunk, that the first half had. */
    bool can_follow =
        index == site->first && insn->flow == FLOW_NEXT && !(insn->flags & INSN_YIELDS);
    struct step_builder builder = {
        .planner = planner,
        .site = site,
        .dialect = function->dialect,
        .insn = insn,
        .common.opcode_id = function->first_opcode_id + index,
        .common.pc = index * SASS_WORD_BYTES,
        .common.mask_word = (uint8_t)site_capture(site, mask),
        .after_modes = can_follow ? planner->config->after_modes : 0,
        .register_count = function->source->registers,
    };
    if (modes & BIT(MODE_TIME)) {
        bool is_lone = planner->config->modes == BIT(MODE_TIME) && index == site->first &&
                       function_group_end(function, index) == index;
        bool ignores_guard = choice_is_timed_place(planner->config->time_points, function, index);
        if (is_lone)
            add_lone_time_step(&builder, ignores_guard,
                               time_choose_brief(planner, function, index));
        else
            add_time_step(&builder, ignores_guard);
    }
    if (modes & BIT(MODE_RACE))
        add_race_step(&builder, choice_follows_mbarrier_test(function, index), can_follow);
    add_steps_of(&builder, modes & ~builder.after_modes);
    add_steps_of(&builder, modes & builder.after_modes);
}
