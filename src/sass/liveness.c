#include "sass/liveness.h"

#include <stdlib.h>

/* Moves a set from just after `insn` to just before it. */
typedef void step_back_fn(struct regset *set, const struct sass_insn *insn,
                          const struct regset *seen_outside);

static void step_live(struct regset *live, const struct sass_insn *insn,
                      const struct regset *seen_outside)
{
    /* A guarded or partial write may leave the old value. */
    if (sass_always_runs(insn) && !(insn->flags & INSN_PARTIAL_WRITE))
        regset_remove(live, &insn->defs);
    regset_add(live, &insn->uses);
    if (insn->flow == FLOW_CALL_ABSOLUTE || insn->flow == FLOW_RETURN_ABSOLUTE)
        regset_add(live, seen_outside);
}

static void step_claimed(struct regset *claimed, const struct sass_insn *insn,
                         const struct regset *seen_outside)
{
    (void)seen_outside;
    if (insn->flags & INSN_WGMMA_FENCE && sass_always_runs(insn))
        *claimed = (struct regset){0};
    if (!(insn->flags & INSN_WGMMA))
        return;
    for (unsigned i = 0; i < REGSET_GENERAL_WORDS; i++)
        claimed->words[i] |= insn->uses.words[i] | insn->defs.words[i];
}

struct block_state {
    struct regset at_start;
    struct regset at_end;
    bool visited;
};

static inline __attribute__((always_inline)) struct regset *
solve_backwards(const struct sass_cfg *cfg, step_back_fn *step_back,
                const struct regset *seen_outside)
{
    struct regset *before = calloc(cfg->insn_count, sizeof *before);
    struct block_state *states = calloc(cfg->block_count, sizeof *states);
    if (!before || !states) {
        free(before);
        free(states);
        return NULL;
    }

    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t b = cfg->block_count; b-- > 0;) {
            const struct sass_block *block = &cfg->blocks[b];
            struct block_state *state = &states[b];
            bool stale = !state->visited;
            for (uint32_t i = 0; i < block->successor_count; i++) {
                uint32_t successor = cfg->successors[block->first_successor + i];
                stale |= regset_add(&state->at_end, &states[successor].at_start);
            }
            if (!stale)
                continue;

            struct regset set = state->at_end;
            for (uint32_t i = block->end; i-- > block->first;) {
                step_back(&set, &cfg->insns[i], seen_outside);
                before[i] = set;
            }
            state->visited = true;
            changed |= regset_add(&state->at_start, &set);
        }
    }
    free(states);
    return before;
}

struct regset *sass_liveness(const struct sass_cfg *cfg, const struct regset *seen_outside)
{
    return solve_backwards(cfg, step_live, seen_outside);
}

struct regset *sass_wgmma_claims(const struct sass_cfg *cfg)
{
    return solve_backwards(cfg, step_claimed, NULL);
}
