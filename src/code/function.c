#include "code/function.h"

#include "base/array.h"
#include "sass/emit.h"
#include "sass/encode.h"
#include "sass/liveness.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    USER_CONSTANT_BANK = 3,
    MAX_INSTRUCTIONS = 1 << 21,
};

static const struct sass_operand *constant_operand(const struct sass_insn *insn)
{
    for (unsigned i = 0; i < insn->operand_count; i++) {
        if (insn->operands[i].kind == OPERAND_CONSTANT)
            return &insn->operands[i];
    }
    return NULL;
}

static bool loads_stack_pointer(const struct function *function, const struct sass_insn *insn)
{
    const struct sass_operand *constant = constant_operand(insn);
    return constant && constant->bank == 0 &&
           constant->value == function->dialect->bank0->stack_pointer;
}

/* Compilers reserve R1. Code that was assembled by hand need not, and then it has no stack. */
static bool keeps_stack_pointer(const struct function *function)
{
    const struct cubin_function *source = function->source;
    if (!source->is_kernel)
        return true;
    bool is_loaded = false;
    for (uint32_t i = 0; i < function->count; i++) {
        const struct sass_insn *insn = &function->insns[i];
        if (!regset_has(&insn->defs, REG_STACK_POINTER))
            continue;
        if (loads_stack_pointer(function, insn))
            is_loaded = true;
        else if (!is_loaded ||
                 (source->stack_size == 0 && !regset_has(&insn->uses, REG_STACK_POINTER)))
            return false;
    }
    return true;
}

static void note_instruction(struct function *function, const struct sass_insn *insn)
{
    const struct sass_operand *constant = constant_operand(insn);
    regset_add(&function->named, &insn->uses);
    regset_add(&function->named, &insn->defs);
    if (insn->depbar_scoreboard < SASS_SCOREBOARDS)
        function->counted_scoreboards |= 1U << insn->depbar_scoreboard;
    if (insn->flags & (INSN_REGISTERS_ACQUIRE | INSN_REGISTERS_RELEASE))
        function->changes_register_count = true;
    if (constant &&
        (constant->bank == USER_CONSTANT_BANK ||
         (constant->bank == 0 && constant->value == function->dialect->bank0->constant_window)))
        function->reads_constants = true;
    function->has_wgmma |= (insn->flags & INSN_WGMMA) != 0;
    function->cancels_blocks |= insn->op == OP_UGETNEXTWORKID;
    function->uses_rpc |= (insn->flags & INSN_RPC_SAVE) != 0;
    function->calls_outside |= insn->flow == FLOW_CALL_ABSOLUTE;
    function->calls_through_pointers |= is_pointer_call(insn);
}

bool function_decode(struct function *function, const struct sass_arch *arch,
                     const struct cubin_function *source, struct error *err)
{
    *function = (struct function){
        .source = source,
        .arch = arch,
        .dialect = sass_dialect_of(arch),
        .count = source->code_size / SASS_WORD_BYTES,
    };
    if (function->count > MAX_INSTRUCTIONS)
        return fail(err, "it has more than %d instructions", MAX_INSTRUCTIONS);
    function->insns = malloc((function->count + 1UL) * sizeof *function->insns);
    if (!function->insns)
        return fail_memory(err);

    for (uint32_t i = 0; i < function->count; i++) {
        struct sass_word word;
        memcpy(&word, source->code + (size_t)i * sizeof word, sizeof word);
        if (!sass_decode(arch, word, &function->insns[i]))
            return fail(err, "0x%x: unknown instruction %016" PRIx64 "%016" PRIx64,
                        i * SASS_WORD_BYTES, word.high, word.low);
        note_instruction(function, &function->insns[i]);
    }
    function->spill_base = keeps_stack_pointer(function) ? REG_STACK_POINTER : REG_RZ;
    return true;
}

static void add_scoreboard(struct sass_insn *insn, unsigned scoreboard)
{
    bool writes = regset_next(&insn->defs, REG_R0) < REG_END;
    bool reads = regset_next(&insn->uses, REG_R0) < REG_P0;
    struct sass_field field = writes ? SASS_WRITE_SCOREBOARD : SASS_READ_SCOREBOARD;
    if (!(insn->flags & INSN_ASYNC) || !(reads || writes) ||
        sass_get(insn->word, field) != SASS_NO_SCOREBOARD)
        return;
    sass_set(&insn->word, field, scoreboard);
    if (sass_get(insn->word, SASS_STALL) == 1)
        sass_set(&insn->word, SASS_STALL, SASS_SCOREBOARD_DELAY);
}

void function_add_scoreboards(struct function *function)
{
    unsigned scoreboard = (unsigned)__builtin_ctz(~(unsigned)function->counted_scoreboards);
    for (uint32_t i = 0; scoreboard < SASS_SCOREBOARDS && i < function->count; i++)
        add_scoreboard(&function->insns[i], scoreboard);
}

ARRAY_TYPE(edge_list, struct sass_indirect_edge);

static void add_edges(struct edge_list *edges, uint32_t from, struct cubin_offsets targets)
{
    for (size_t i = 0; i < targets.count; i++) {
        struct sass_indirect_edge edge = {from, targets.offsets[i] / SASS_WORD_BYTES};
        array_push(edges, edge);
    }
}

static bool build_graph(struct function *function, struct error *err)
{
    const struct cubin_function *source = function->source;
    struct edge_list edges = {0};
    add_edges(&edges, SASS_ANY_CALL, source->local_functions);
    for (size_t i = 0; i < source->jump_table_count; i++) {
        const struct cubin_jump_table *table = &source->jump_tables[i];
        add_edges(&edges, table->branch / SASS_WORD_BYTES, table->targets);
    }
    bool ok = edges.failed ? fail_memory(err)
                           : sass_cfg_build(&function->cfg, function->insns, function->count,
                                            edges.items, edges.count, err);
    array_free(&edges);
    return ok;
}

uint32_t function_group_end(const struct function *function, uint32_t index)
{
    uint32_t end = index;
    if (function->insns[index].flags & INSN_COLLECTIVE_BEGIN) {
        while (end + 1 < function->count && !(function->insns[end].flags & INSN_COLLECTIVE_END))
            end++;
    }
    return end;
}

static bool check_collective_regions(const struct function *function, struct error *err)
{
    for (uint32_t i = 0; i < function->count; i++) {
        if (!(function->insns[i].flags & INSN_COLLECTIVE_BEGIN))
            continue;
        uint32_t end = function_group_end(function, i);
        if (!(function->insns[end].flags & INSN_COLLECTIVE_END) ||
            function->cfg.block_of[end] != function->cfg.block_of[i])
            return fail(err, "0x%x: a collective region with a branch in it", i * SASS_WORD_BYTES);
    }
    return true;
}

static bool runs_whenever(const struct sass_insn *insn, const struct sass_insn *other)
{
    return sass_always_runs(insn) ||
           sass_get(insn->word, SASS_GUARD) == sass_get(other->word, SASS_GUARD);
}

/* Compilers keep a value in the RPC pair for only a few instructions, within a block. */
static bool find_rpc_values(struct function *function, struct error *err)
{
    if (!function->uses_rpc)
        return true;
    function->holds_rpc = calloc(function->count, sizeof *function->holds_rpc);
    if (!function->holds_rpc)
        return fail_memory(err);
    const struct sass_insn *awaited[2] = {NULL}; /* by half */
    for (uint32_t i = function->count; i-- > 0;) {
        const struct sass_insn *insn = &function->insns[i];
        const struct sass_insn **restore = &awaited[sass_get(insn->word, SASS_RPC_HALF)];
        if (insn->flags & INSN_RPC_RESTORE)
            *restore = insn;
        else if (insn->flags & INSN_RPC_SAVE && *restore && runs_whenever(insn, *restore))
            *restore = NULL;
        function->holds_rpc[i] = awaited[0] || awaited[1];
        if (function->holds_rpc[i] && function->cfg.blocks[function->cfg.block_of[i]].first == i)
            return fail(err, "0x%x: it keeps a value where a branch may overwrite it",
                        i * SASS_WORD_BYTES);
    }
    return true;
}

static void forget_analysis(struct function *function)
{
    free(function->holds_rpc);
    function->holds_rpc = NULL;
    free(function->claimed);
    function->claimed = NULL;
    free(function->live);
    free(function->hazards);
    function->live = NULL;
    function->hazards = NULL;
    sass_cfg_free(&function->cfg);
}

bool function_analyse(struct function *function, uint32_t program_registers,
                      uint32_t twin_registers, struct error *err)
{
    forget_analysis(function);
    if (!build_graph(function, err) || !check_collective_regions(function, err) ||
        !find_rpc_values(function, err))
        return false;

    struct regset seen_outside = {0};
    for (uint32_t reg = REG_R0; reg + SASS_HIDDEN_REGISTERS < program_registers; reg++)
        regset_insert(&seen_outside, (sass_reg)reg);
    for (sass_reg reg = REG_P0; reg != REG_PT; reg++)
        regset_insert(&seen_outside, reg);

    if (function->has_wgmma && !(function->claimed = sass_wgmma_claims(&function->cfg)))
        return fail_memory(err);
    function->live = sass_liveness(&function->cfg, &seen_outside);
    function->hazards =
        sass_hazards_solve(&function->cfg, (uint16_t)(twin_registers - SASS_HIDDEN_REGISTERS));
    return function->live && function->hazards ? true : fail_memory(err);
}

struct regset function_untouchable(const struct function *function, uint32_t index,
                                   const struct sass_hazards *hazards)
{
    struct regset set = sass_hazards_untouchable(hazards);
    if (function->claimed)
        regset_add(&set, &function->claimed[index]);
    return set;
}

static bool has_general(const struct regset *set)
{
    return reg_is_general(regset_next(set, REG_R0));
}

bool function_shares_wgmma(const struct function *function)
{
    if (!function->claimed)
        return false;
    bool shares = !function->source->is_kernel && has_general(&function->claimed[0]);
    for (uint32_t b = 0; b < function->cfg.block_count; b++) {
        const struct sass_block *block = &function->cfg.blocks[b];
        struct sass_hazards hazards = function->hazards[b];
        for (uint32_t i = block->first; block->reachable && i < block->end; i++) {
            const struct sass_insn *insn = &function->insns[i];
            if (insn->flow == FLOW_CALL_ABSOLUTE || insn->flow == FLOW_RETURN_ABSOLUTE)
                shares |= has_general(&hazards.wgmma) || has_general(&function->claimed[i]);
            sass_hazards_step(&hazards, insn);
        }
    }
    return shares;
}

void function_free(struct function *function)
{
    forget_analysis(function);
    free(function->delayed);
    free(function->insns);
    *function = (struct function){0};
}
