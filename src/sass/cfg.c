#include "sass/cfg.h"

#include "base/array.h"

#include <stdlib.h>

struct builder {
    struct sass_cfg *cfg;
    const struct sass_indirect_edge *edges;
    size_t edge_count;
    ARRAY(uint32_t) successors;
    uint32_t return_junction;
    uint32_t call_junction;
};

static bool check_offset(const struct sass_insn *insn, uint32_t index, uint32_t count,
                         struct error *err)
{
    int64_t address = sass_offset_address(insn, index);
    if (insn->flow == FLOW_JUMP_ABSOLUTE)
        return fail(err, "0x%x: an absolute jump", index * SASS_WORD_BYTES);
    if (insn->offset_kind == OFFSET_TARGET &&
        (address < 0 || address % SASS_WORD_BYTES || address / SASS_WORD_BYTES >= count))
        return fail(err, "0x%x: %s leads outside the function", index * SASS_WORD_BYTES,
                    sass_op_name(insn->op));
    return true;
}

/* Sets block_of to 1 for each instruction that starts a block. */
static bool mark_leaders(struct builder *builder, struct error *err)
{
    struct sass_cfg *cfg = builder->cfg;
    uint32_t *leads = cfg->block_of;
    leads[0] = 1;
    for (uint32_t i = 0; i < cfg->insn_count; i++) {
        const struct sass_insn *insn = &cfg->insns[i];
        if (!check_offset(insn, i, cfg->insn_count, err))
            return false;
        if (insn->offset_kind == OFFSET_TARGET)
            leads[sass_target(insn, i)] = 1;
        if (insn->flow != FLOW_NEXT)
            leads[i + 1] = 1;
    }
    for (size_t i = 0; i < builder->edge_count; i++)
        leads[builder->edges[i].to] = 1;
    return true;
}

static bool cut_blocks(struct builder *builder, struct error *err)
{
    struct sass_cfg *cfg = builder->cfg;
    uint32_t count = 0;
    for (uint32_t i = 0; i < cfg->insn_count; i++) {
        count += cfg->block_of[i];
        cfg->block_of[i] = count - 1;
    }
    builder->return_junction = count;
    builder->call_junction = count + 1;
    cfg->block_count = count + 2;
    cfg->blocks = calloc(cfg->block_count, sizeof *cfg->blocks);
    if (!cfg->blocks)
        return fail_memory(err);

    for (uint32_t i = 0; i < cfg->insn_count; i++) {
        struct sass_block *block = &cfg->blocks[cfg->block_of[i]];
        if (block->end == 0)
            block->first = i;
        block->end = i + 1;
    }
    return true;
}

static void link_block(struct builder *builder, uint32_t successor)
{
    array_push(&builder->successors, successor);
}

static void link_instruction(struct builder *builder, uint32_t index)
{
    if (index < builder->cfg->insn_count)
        link_block(builder, builder->cfg->block_of[index]);
}

static void link_indirect(struct builder *builder, uint32_t from)
{
    for (size_t i = 0; i < builder->edge_count; i++) {
        if (builder->edges[i].from == from)
            link_instruction(builder, builder->edges[i].to);
    }
}

static void link_return_points(struct builder *builder)
{
    const struct sass_cfg *cfg = builder->cfg;
    for (uint32_t i = 0; i < cfg->insn_count; i++) {
        if (cfg->insns[i].flow == FLOW_CALL || cfg->insns[i].flow == FLOW_CALL_INDIRECT)
            link_instruction(builder, i + 1);
    }
}

static void link_last_instruction(struct builder *builder, uint32_t index)
{
    const struct sass_insn *insn = &builder->cfg->insns[index];
    if (insn->flow == FLOW_NEXT || insn->flow == FLOW_CALL_ABSOLUTE || !sass_always_runs(insn) ||
        insn->flags & INSN_CONDITIONAL)
        link_instruction(builder, index + 1);

    switch (insn->flow) {
    case FLOW_BRANCH:
    case FLOW_CALL:
        link_instruction(builder, sass_target(insn, index));
        break;
    case FLOW_BRANCH_INDIRECT:
        link_indirect(builder, index);
        break;
    case FLOW_CALL_INDIRECT:
        link_block(builder, builder->call_junction);
        break;
    case FLOW_RETURN:
    case FLOW_RETURN_ABSOLUTE: /* a separately compiled function calls itself by CALL.REL */
        link_block(builder, builder->return_junction);
        break;
    default:
        break;
    }
}

static bool link_blocks(struct builder *builder, struct error *err)
{
    struct sass_cfg *cfg = builder->cfg;
    for (uint32_t i = 0; i < cfg->block_count; i++) {
        struct sass_block *block = &cfg->blocks[i];
        block->first_successor = (uint32_t)builder->successors.count;
        if (i == builder->return_junction)
            link_return_points(builder);
        else if (i == builder->call_junction)
            link_indirect(builder, SASS_ANY_CALL);
        else
            link_last_instruction(builder, block->end - 1);
        block->successor_count = (uint32_t)builder->successors.count - block->first_successor;
    }
    cfg->successors = builder->successors.items;
    return builder->successors.failed ? fail_memory(err) : true;
}

static bool mark_reachable(struct sass_cfg *cfg, struct error *err)
{
    uint32_t *stack = malloc(cfg->block_count * sizeof *stack);
    if (!stack)
        return fail_memory(err);
    uint32_t depth = 0;
    stack[depth++] = 0;
    cfg->blocks[0].reachable = true;
    while (depth > 0) {
        const struct sass_block *block = &cfg->blocks[stack[--depth]];
        for (uint32_t i = 0; i < block->successor_count; i++) {
            uint32_t successor = cfg->successors[block->first_successor + i];
            if (!cfg->blocks[successor].reachable) {
                cfg->blocks[successor].reachable = true;
                stack[depth++] = successor;
            }
        }
    }
    free(stack);
    return true;
}

static bool check_targets_known(const struct builder *builder, struct error *err)
{
    const struct sass_cfg *cfg = builder->cfg;
    bool has_functions = cfg->blocks[builder->call_junction].successor_count > 0;
    for (uint32_t i = 0; i < builder->return_junction; i++) {
        const struct sass_block *block = &cfg->blocks[i];
        const struct sass_insn *last = &cfg->insns[block->end - 1];
        bool has_table = false;
        for (size_t e = 0; last->flow == FLOW_BRANCH_INDIRECT && e < builder->edge_count; e++)
            has_table |= builder->edges[e].from == block->end - 1;

        bool unknown = (last->flow == FLOW_BRANCH_INDIRECT && !has_table) ||
                       (last->flow == FLOW_CALL_INDIRECT && !has_functions);
        if (block->reachable && unknown)
            return fail(err, "0x%x: the cubin does not list where this %s can go",
                        (block->end - 1) * SASS_WORD_BYTES, sass_op_name(last->op));
    }
    return true;
}

bool sass_cfg_build(struct sass_cfg *cfg, const struct sass_insn *insns, uint32_t insn_count,
                    const struct sass_indirect_edge *edges, size_t edge_count, struct error *err)
{
    *cfg = (struct sass_cfg){.insns = insns, .insn_count = insn_count};
    if (insn_count == 0)
        return fail(err, "the function has no code");
    cfg->block_of = calloc(insn_count + 1UL, sizeof *cfg->block_of);
    if (!cfg->block_of)
        return fail_memory(err);

    struct builder builder = {.cfg = cfg, .edges = edges, .edge_count = edge_count};
    return mark_leaders(&builder, err) && cut_blocks(&builder, err) && link_blocks(&builder, err) &&
           mark_reachable(cfg, err) && check_targets_known(&builder, err);
}

void sass_cfg_free(struct sass_cfg *cfg)
{
    free(cfg->blocks);
    free(cfg->successors);
    free(cfg->block_of);
    *cfg = (struct sass_cfg){0};
}
