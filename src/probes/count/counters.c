#include "probes/count/counters.h"

#include "base/array.h"
#include "base/id_map.h"
#include "sass/structure.h"

#include <stdlib.h>

_Static_assert((REG_URZ - REG_UR0) / 2 <= MAX_HELD_COUNTS, "there is room for every pair");

ARRAY_TYPE(stretches, struct stretch);

static void cut_block(const struct function *function, const struct sass_block *block,
                      struct sass_block_shape shape, struct stretches *stretches)
{
    struct stretch stretch = {
        .first = block->first,
        .loop_depth = shape.loop_depth,
        .equivalence = shape.equivalence,
        .passes = REG_URZ,
        .missing = REG_URZ,
    };
    for (uint32_t i = block->first; i < block->end; i = stretch.end) {
        stretch.end = function_group_end(function, i) + 1;
        if (stretch.end == block->end || may_change_lanes(&function->insns[i])) {
            array_push(stretches, stretch);
            stretch.first = stretch.end;
        }
    }
}

static bool cut_stretches(struct counters *counters, const struct function *function)
{
    struct sass_block_shape *shapes = sass_structure(&function->cfg);
    struct stretches stretches = {.failed = !shapes};
    for (uint32_t b = 0; shapes && b < function->cfg.block_count; b++) {
        if (function->cfg.blocks[b].reachable)
            cut_block(function, &function->cfg.blocks[b], shapes[b], &stretches);
    }
    free(shapes);
    counters->stretches = stretches.items;
    counters->stretch_count = stretches.count;
    return !stretches.failed;
}

static bool number_counters(struct counters *counters)
{
    struct id_map first_of_kind = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < counters->stretch_count; i++) {
        struct stretch *stretch = &counters->stretches[i];
        const struct stretch *first = id_map_get(&first_of_kind, stretch->equivalence);
        stretch->counter = counters->end_counter;
        stretch->threads_counter = first ? first->counter : stretch->counter;
        counters->end_counter += first ? 1 : 2;
        ok = first || id_map_put(&first_of_kind, stretch->equivalence, stretch);
    }
    id_map_free(&first_of_kind);
    return ok;
}

/* The first register of each aligned pair. */
static struct regset pairs_in(const struct regset *regs)
{
    struct regset pairs = {0};
    REGSET_FOR_EACH (reg, regs) {
        if ((reg - REG_UR0) % 2 == 0 && regset_has(regs, reg + 1))
            regset_insert(&pairs, reg);
    }
    return pairs;
}

static sass_reg hold(struct counters *counters, const struct function *function,
                     const struct stretch *stretch, uint32_t counter, struct regset *spare)
{
    sass_reg reg = regset_next(spare, REG_UR0);
    regset_erase(spare, reg);
    counters->held_by_block[function->cfg.block_of[stretch->first]] |= UINT64_C(1)
                                                                       << counters->held_count;
    counters->held[counters->held_count++] = (struct held_count){reg, counter};
    return reg;
}

static void hold_deepest(struct counters *counters, const struct function *function,
                         struct regset spare)
{
    uint32_t deepest = 0;
    for (size_t i = 0; i < counters->stretch_count; i++) {
        if (counters->stretches[i].loop_depth > deepest)
            deepest = counters->stretches[i].loop_depth;
    }
    for (uint32_t depth = deepest; depth > 0 && regset_next(&spare, 0) != REG_END; depth--) {
        for (size_t i = 0; i < counters->stretch_count; i++) {
            struct stretch *stretch = &counters->stretches[i];
            sass_reg last_needed = regset_next(&spare, 0);
            if (stretch_counts_lanes(stretch) && last_needed != REG_END)
                last_needed = regset_next(&spare, last_needed + 1U);
            bool has_room = last_needed != REG_END;
            if (stretch->loop_depth != depth || !has_room)
                continue;
            stretch->passes = hold(counters, function, stretch, stretch->counter, &spare);
            if (stretch_counts_lanes(stretch))
                stretch->missing = hold(counters, function, stretch, stretch->counter + 1, &spare);
        }
    }
}

/* An exit need only write out the counts that its own lanes can have added to. */
static void spread_held(struct counters *counters, const struct sass_cfg *cfg)
{
    uint64_t *held = counters->held_by_block;
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t b = 0; b < cfg->block_count; b++) {
            const struct sass_block *block = &cfg->blocks[b];
            for (uint32_t i = 0; i < block->successor_count; i++) {
                uint32_t successor = cfg->successors[block->first_successor + i];
                changed |= (held[b] & ~held[successor]) != 0;
                held[successor] |= held[b];
            }
        }
    }
}

bool counters_plan(struct counters *counters, const struct function *function,
                   uint32_t first_counter, struct regset spare, struct error *err)
{
    *counters = (struct counters){.end_counter = first_counter};
    counters->held_by_block = calloc(function->cfg.block_count, sizeof *counters->held_by_block);
    if (!counters->held_by_block || !cut_stretches(counters, function) ||
        !number_counters(counters))
        return fail_memory(err);
    hold_deepest(counters, function, pairs_in(&spare));
    spread_held(counters, &function->cfg);
    return true;
}

void counters_describe(const struct counters *counters, const struct function *function,
                       struct stretch_list *descriptions)
{
    const struct sass_cfg *cfg = &function->cfg;
    for (size_t i = 0; i < counters->stretch_count; i++) {
        const struct stretch *stretch = &counters->stretches[i];
        struct stretch_counters description = {
            .first = function->first_opcode_id + stretch->first,
            .end = function->first_opcode_id + stretch->end,
            .block = function->first_opcode_id + cfg->blocks[cfg->block_of[stretch->first]].first,
            .warps = stretch->counter,
            .threads = stretch->threads_counter,
        };
        array_push(descriptions, description);
    }
}

void counters_free(struct counters *counters)
{
    free(counters->stretches);
    free(counters->held_by_block);
    *counters = (struct counters){0};
}
