#include "rewrite/choice.h"

#include "probes/time.h"
#include "sass/arithmetic.h"
#include "sass/ordering.h"
#include "sass/tma.h"

unsigned choice_accesses(const struct sass_insn *insn, struct sass_memory *memory)
{
    if (sass_indexed_constant(insn, memory) || sass_tensor_cells(insn, memory))
        return 1;
    return sass_memory_operands(insn, memory);
}

static bool writes_memory(const struct sass_insn *insn)
{
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    bool writes = insn->categories & BIT(CATEGORY_TMA);
    for (unsigned i = sass_memory_operands(insn, memory); i-- > 0;)
        writes |= memory[i].stores && memory[i].space != SPACE_LOCAL;
    return writes;
}

bool choice_is_timed_place(uint32_t points, const struct function *function, uint32_t index)
{
    bool starts_block = function->cfg.blocks[function->cfg.block_of[index]].first == index;
    bool follows_wait = index > 0 && function->insns[index - 1].flags & INSN_YIELDS;
    return (points & BIT(TIME_AT_BLOCKS) && starts_block) ||
           (points & BIT(TIME_AT_WAITS) && follows_wait) ||
           (points & BIT(TIME_AT_SLICES) && time_marks_slice(function, index));
}

static bool is_timed(uint32_t points, const struct function *function, uint32_t index)
{
    const struct sass_insn *insn = &function->insns[index];
    return choice_is_timed_place(points, function, index) ||
           (points & BIT(TIME_AT_BLOCKS) && (insn->categories || insn->flags & INSN_CLOCK_READ)) ||
           (points & BIT(TIME_AT_WAITS) && insn->flags & INSN_YIELDS) ||
           (points & BIT(TIME_AT_WRITES) && writes_memory(insn));
}

bool choice_follows_mbarrier_test(const struct function *function, uint32_t index)
{
    return index > 0 && sass_role(&function->insns[index - 1]) == ROLE_MBARRIER_TEST;
}

/* Besides accesses and synchronisation, the places that show which lanes have come together. */
static bool bears_on_races(const struct function *function, uint32_t index)
{
    const struct sass_insn *insn = &function->insns[index];
    return (sass_role(insn) != ROLE_NONE && !sass_never_runs(insn)) ||
           (insn->op == OP_BRA && insn->flags & INSN_CONDITIONAL) ||
           (index > 0 && insn[-1].op == OP_BSYNC) || choice_follows_mbarrier_test(function, index);
}

/* What starts, counts or waits for the work of the TMA unit and the tensor cores. */
static bool has_traced_operands(const struct sass_insn *insn)
{
    return insn->flags & (INSN_WGMMA | INSN_WGMMA_WAIT) || insn->op == OP_SYNCS ||
           insn->op == OP_BAR || insn->op == OP_UBLKCP || insn->op == OP_STAS ||
           insn->op == OP_REDAS;
}

static bool is_chosen(const struct config *config, const struct sass_insn *insn, uint32_t index)
{
    return index >= config->instr_begin && index < config->instr_end &&
           (!config->categories || config->categories & insn->categories);
}

bool choice_tests_for_nan(const struct config *config, const struct function *function,
                          uint32_t index)
{
    const struct sass_insn *insn = &function->insns[index];
    struct float_result results[FLOAT_MAX_RESULTS];
    return config->modes & BIT(MODE_NAN) && is_chosen(config, insn, index) &&
           !sass_never_runs(insn) && sass_float_results(insn, results) > 0;
}

bool choice_tortures(const struct config *config, const struct function *function, uint32_t index)
{
    return config->tortures && is_chosen(config, &function->insns[index], index);
}

uint32_t choice_modes(const struct config *config, const struct function *function, uint32_t index)
{
    const struct sass_insn *insn = &function->insns[index];
    if (config->only_tortures || !is_chosen(config, insn, index))
        return 0;
    uint32_t races =
        config->modes & BIT(MODE_RACE) && bears_on_races(function, index) ? BIT(MODE_RACE) : 0;
    if (sass_never_runs(insn))
        return races;

    uint32_t memory_modes = BIT(MODE_MEM_ADDR) | BIT(MODE_MEM_VALUE);
    uint32_t modes = races | BIT(MODE_OPCODE) | BIT(MODE_REG);
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    struct sass_tma tma;
    if (config->modes & memory_modes && choice_accesses(insn, memory) > 0)
        modes |= memory_modes;
    if (config->modes & BIT(MODE_TMA) && sass_tma_operands(insn, &tma))
        modes |= BIT(MODE_TMA);
    if (config->modes & BIT(MODE_TIME) && is_timed(config->time_points, function, index))
        modes |= BIT(MODE_TIME);
    if (config->modes & BIT(MODE_OPERANDS) && has_traced_operands(insn))
        modes |= BIT(MODE_OPERANDS);
    return modes & config->modes;
}
