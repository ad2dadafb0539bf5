/* `race_trace`: the accesses and the synchronisation from which races are found. */
#include "rewrite/steps.h"
#include "sass/encode.h"
#include "sass/ordering.h"
#include "sass/tma.h"

static bool follows_mbarrier_test(const struct function *function, uint32_t index)
{
    return index > 0 && sass_role(&function->insns[index - 1]) == ROLE_MBARRIER_TEST;
}

/* Besides accesses and synchronisation, the places that show which lanes have come together. */
static bool wants(const struct probe_options *options, const struct function *function,
                  uint32_t index)
{
    (void)options;
    const struct sass_insn *insn = &function->insns[index];
    return (sass_role(insn) != ROLE_NONE && !sass_never_runs(insn)) ||
           (insn->op == OP_BRA && insn->flags & INSN_CONDITIONAL) ||
           (index > 0 && insn[-1].op == OP_BSYNC) || follows_mbarrier_test(function, index);
}

static void add_mask_fact(struct step_builder *builder, enum race_fact fact,
                          struct sass_predicate predicate)
{
    struct capture mask = {CAPTURE_MASK, .reg = predicate.reg, .negated = predicate.negated};
    if (reg_is_constant(mask.reg))
        mask.reg = REG_PT;
    if (mask.reg != REG_PT || mask.negated)
        step_add_capture(builder, mask, fact);
}

static void add_special_fact(struct step_builder *builder, enum race_fact fact, sass_reg special)
{
    step_add_capture(builder, (struct capture){CAPTURE_SPECIAL, .reg = special}, fact);
}

static void add_used(struct step_builder *builder, sass_reg first, sass_reg end)
{
    for (sass_reg reg = first; reg < end; reg++) {
        if (regset_has(&builder->insn->uses, reg))
            step_add_numbered(builder, reg, (uint8_t)(reg - first), false);
    }
}

/* Whether it is the first store after a fence, in a kernel that may wait for a flag. Memory beyond
   the GPU may be a device's register or a multicast address, which must not be read. */
static bool may_set_flag(const struct function *function, uint32_t index)
{
    for (uint32_t i = index; sass_role(&function->insns[i]) != ROLE_FENCE; i--) {
        if (i == 0 || (i < index && function->insns[i].op == OP_STG))
            return false;
    }
    bool loads_strongly = false;
    for (uint32_t i = 0; i < function->count; i++) {
        const struct sass_insn *insn = &function->insns[i];
        if (sass_reaches_beyond_gpu(insn))
            return false;
        loads_strongly |=
            insn->op != OP_STG && sass_role(insn) == ROLE_ACCESS && sass_scope(insn) != SCOPE_WEAK;
    }
    return loads_strongly;
}

/* A flag that had its value already orders nothing, and only the word before the store shows it. */
static void add_overwritten(struct step_builder *builder, const struct sass_memory *memory)
{
    if (builder->insn->op == OP_STG && builder->can_follow && memory->size == sizeof(uint32_t) &&
        memory->base_is_pair && memory->base != REG_RZ && memory->uniform == REG_URZ &&
        may_set_flag(builder->function, builder->index))
        step_add_capture(builder,
                         (struct capture){CAPTURE_MEMORY, .reg = memory->base,
                                          .number = (uint32_t)memory->offset},
                         REG_RZ);
}

/* A plain load may test a flag ahead of the loop that waits for it, and so skip that loop. */
static bool may_peek_at_flag(const struct step_builder *builder, const struct sass_memory *memory)
{
    const struct function *function = builder->function;
    if (builder->insn->op != OP_LDG || memory->size != sizeof(uint32_t))
        return false;
    for (uint32_t i = builder->index;
         i < function->count && i <= builder->index + RACE_LONGEST_PEEK; i++) {
        if (function->insns[i].op == OP_LDG && sass_scope(&function->insns[i]) == SCOPE_DEVICE)
            return true;
    }
    return false;
}

static void add_race_step(struct step_builder *builder)
{
    const struct sass_insn *insn = builder->insn;
    enum sass_role role = sass_role(insn);
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS] = {0};
    sass_memory_operands(insn, memory);

    struct wire_step step = step_start(builder);
    step.flags = 0;
    step.mask_word =
        (uint8_t)site_capture(builder->site, (struct capture){CAPTURE_MASK, .reg = REG_PT});
    if (role != ROLE_NONE && role != ROLE_WGMMA && role != ROLE_WGMMA_WAIT)
        add_used(builder, REG_R0, REG_RZ);
    sass_reg result = memory->stores ? memory->result : memory->data;
    if (role == ROLE_ACCESS && builder->can_follow && result != REG_RZ &&
        (sass_scope(insn) != SCOPE_WEAK || may_peek_at_flag(builder, memory)))
        step_add_numbered(builder, result, REG_RZ, true);
    add_overwritten(builder, memory);

    uint32_t first_uniform = (uint32_t)builder->planner->values.count;
    add_mask_fact(builder, RACE_GUARD, insn->guard);
    add_mask_fact(builder, RACE_GATE, sass_gate(insn));
    if (follows_mbarrier_test(builder->function, builder->index))
        add_mask_fact(builder, RACE_SUCCEEDED,
                      (struct sass_predicate){insn[-1].operands[0].reg, false});
    if (role != ROLE_NONE && role != ROLE_TENSOR_COPY)
        add_used(builder, REG_UR0, REG_URZ);
    struct sass_tma tma;
    if (sass_tma_operands(insn, &tma) && tma.is_im2col && tma.is_load)
        step_add_numbered(builder, insn->operands[2].reg, RACE_IM2COL_OFFSETS, false);
    if (memory->space == SPACE_GENERIC) {
        add_special_fact(builder, RACE_SHARED_HIGH, SPECIAL_SHARED_WINDOW);
        add_special_fact(builder, RACE_LOCAL_HIGH, SPECIAL_LOCAL_WINDOW_HIGH);
        add_special_fact(builder, RACE_LOCAL_LOW, SPECIAL_LOCAL_WINDOW_LOW);
        if (!builder->function->dialect->has_clusters)
            add_special_fact(builder, RACE_SHARED_LOW, SPECIAL_SHARED_WINDOW_LOW);
    }
    step.uniform_count = (uint8_t)((uint32_t)builder->planner->values.count - first_uniform);
    step_finish(builder, &step);
}

const struct probe race_probe = {
    MODE_RACE, .wants = wants, .add_steps = add_race_step, .leads = true, .wants_never_run = true,
};
