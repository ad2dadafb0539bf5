#include "code/register_flow.h"

#include "base/util.h"

#include <stdlib.h>

/* Compilers put callees after the code that calls them. */
static struct regset written_by_callees(const struct function *function)
{
    uint64_t first_callee = function->count;
    for (uint32_t i = 0; i < function->count; i++) {
        const struct sass_insn *insn = &function->insns[i];
        if (insn->flow == FLOW_CALL || insn->flow == FLOW_CALL_INDIRECT)
            first_callee =
                min_u64(first_callee, insn->flow == FLOW_CALL ? sass_target(insn, i) : 0);
    }
    struct regset written = {0};
    for (uint64_t i = first_callee; i < function->count; i++)
        regset_add(&written, &function->insns[i].defs);
    return written;
}

bool register_flow_init(struct register_flow *flow, const struct function *function,
                        uint64_t (*join)(uint64_t known, uint64_t more))
{
    size_t count = function->cfg.block_count;
    *flow = (struct register_flow){
        function,
        join,
        .at_start = calloc(count, sizeof *flow->at_start),
        .is_stale = calloc(count, sizeof *flow->is_stale),
        .is_reached = calloc(count, sizeof *flow->is_reached),
        .callees_write = written_by_callees(function),
    };
    if (!flow->at_start || !flow->is_stale || !flow->is_reached)
        return false;
    flow->is_stale[0] = flow->is_reached[0] = true;
    return true;
}

/* Only the registers that are live there, and among `carried`. */
static void pass_to(struct register_flow *flow, uint32_t to, struct regset carried,
                    const struct register_facts *facts)
{
    const struct sass_block *block = &flow->function->cfg.blocks[to];
    flow->is_stale[to] |= !flow->is_reached[to];
    flow->is_reached[to] = true;
    REGSET_FOR_EACH (reg, &carried) {
        if (reg >= REG_P0)
            break;
        if (block->first < block->end && !regset_has(&flow->function->live[block->first], reg))
            continue;
        uint64_t *known = &flow->at_start[to].of[reg];
        uint64_t joined = flow->join(*known, facts->of[reg]);
        flow->is_stale[to] |= joined != *known;
        *known = joined;
    }
}

/* Every return leads to every call, so what callees leave alone goes around them. */
void register_flow_pass_on(struct register_flow *flow, uint32_t block,
                           const struct register_facts *at_end)
{
    const struct function *function = flow->function;
    const struct sass_block *from = &function->cfg.blocks[block];
    const struct sass_insn *last = from->first < from->end ? &function->insns[from->end - 1] : NULL;
    bool returns = last && last->flow == FLOW_RETURN && sass_always_runs(last);
    for (uint32_t i = 0; i < from->successor_count; i++)
        pass_to(flow, function->cfg.successors[from->first_successor + i],
                returns ? flow->callees_write : function->named, at_end);
    if (last && last->flow == FLOW_CALL && from->end < function->count) {
        struct regset kept = function->named;
        regset_remove(&kept, &flow->callees_write);
        pass_to(flow, function->cfg.block_of[from->end], kept, at_end);
    }
}

void register_flow_free(struct register_flow *flow)
{
    free(flow->at_start);
    free(flow->is_stale);
    free(flow->is_reached);
}
