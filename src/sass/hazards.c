#include "sass/hazards.h"

#include "base/util.h"
#include "sass/modifiers.h"

#include <stdlib.h>
#include <string.h>

enum {
    PREDICATE_WORD = REG_P0 / 64,
};

/* Predicates are read at issue, even by an instruction that reads its other operands later. */
static struct regset late_reads(const struct sass_insn *insn)
{
    struct regset reads = insn->uses;
    reads.words[PREDICATE_WORD] &= (UINT64_C(1) << (REG_P0 % 64)) - 1;
    return reads;
}

static void apply_waits(struct sass_hazards *state, const struct sass_insn *insn)
{
    unsigned waits = (unsigned)sass_get(insn->word, SASS_WAIT_MASK) & state->busy_scoreboards;
    state->busy_scoreboards &= ~waits;
    for (; waits; waits &= waits - 1)
        state->scoreboarded[__builtin_ctz(waits)] = (struct regset){0};
}

/* The compiler uses a register only when that is safe, so each use ends the hazards that it would
   have met. A guarded instruction proves that only for some lanes. */
static void learn_from_program(struct sass_hazards *state, const struct sass_insn *insn)
{
    if (!sass_always_runs(insn))
        return;
    regset_remove(&state->untracked_reads, &insn->defs);
    regset_remove(&state->untracked_writes, &insn->defs);
    regset_remove(&state->untracked_writes, &insn->uses);
    regset_remove(&state->wgmma, &insn->defs);
    if (insn->flags & INSN_WGMMA_WAIT && insn->depbar_count == 0 && !state->wgmma_uncommitted)
        state->wgmma = (struct regset){0};
}

static void start_operation(struct sass_hazards *state, const struct sass_insn *insn)
{
    unsigned on_write = (unsigned)sass_get(insn->word, SASS_WRITE_SCOREBOARD);
    unsigned on_read = (unsigned)sass_get(insn->word, SASS_READ_SCOREBOARD);
    if (on_read >= SASS_SCOREBOARDS)
        on_read = on_write;
    if (on_read >= SASS_SCOREBOARDS && !(insn->flags & (INSN_ASYNC | INSN_WGMMA)))
        return;

    struct regset reads = late_reads(insn);
    if (insn->flags & INSN_WGMMA) {
        regset_add(&state->wgmma, &reads);
        regset_add(&state->wgmma, &insn->defs);
        if (sass_get(insn->word, GROUP_SCOREBOARD) == SASS_NO_SCOREBOARD)
            state->wgmma_uncommitted = true;
        else if (sass_always_runs(insn))
            state->wgmma_uncommitted = false;
    }
    if (on_read < SASS_SCOREBOARDS) {
        regset_add(&state->scoreboarded[on_read], &reads);
        state->busy_scoreboards |= 1U << on_read;
    } else if (insn->flags & INSN_ASYNC) {
        regset_add(&state->untracked_reads, &reads);
    }
    if (on_write < SASS_SCOREBOARDS) {
        regset_add(&state->scoreboarded[on_write], &insn->defs);
        /* No register counts as usable while USETMAXREG is changing how many the warp has. */
        if (insn->flags & (INSN_REGISTERS_RELEASE | INSN_REGISTERS_ACQUIRE))
            memset(state->scoreboarded[on_write].words, UINT8_MAX,
                   REGSET_GENERAL_WORDS * sizeof(uint64_t));
        state->busy_scoreboards |= 1U << on_write;
    } else if (insn->flags & INSN_ASYNC) {
        regset_add(&state->untracked_writes, &insn->defs);
    }
}

/* A request for more registers can fail and be retried. So the limit rises only when the program
   names a register above it. */
static void track_register_limit(struct sass_hazards *state, const struct sass_insn *insn)
{
    if (insn->flags & INSN_REGISTERS_RELEASE) {
        uint64_t kept = max_u64(insn->register_count, SASS_HIDDEN_REGISTERS);
        state->register_limit = (uint16_t)(kept - SASS_HIDDEN_REGISTERS);
    }
    if (!sass_always_runs(insn))
        return;
    for (unsigned i = state->register_limit / 64U; i < REGSET_GENERAL_WORDS; i++) {
        uint64_t named = insn->uses.words[i] | insn->defs.words[i];
        if (named) {
            unsigned end = 64 * (i + 1) - (unsigned)__builtin_clzll(named);
            state->register_limit = (uint16_t)max_u64(state->register_limit, end);
        }
    }
}

void sass_hazards_step(struct sass_hazards *state, const struct sass_insn *insn)
{
    apply_waits(state, insn);
    learn_from_program(state, insn);
    if (!sass_never_runs(insn))
        start_operation(state, insn);
    track_register_limit(state, insn);

    uint64_t cycles = max_u64(state->settle_cycles, insn->latency);
    uint64_t elapsed = max_u64(sass_get(insn->word, SASS_STALL), 1);
    state->settle_cycles = (uint8_t)(cycles - min_u64(cycles, elapsed));
}

/* Returns whether `into` changed. */
static bool merge(struct sass_hazards *into, const struct sass_hazards *from)
{
    if (!into->reached) {
        *into = *from;
        return true;
    }
    bool changed = (from->busy_scoreboards & ~into->busy_scoreboards) ||
                   from->settle_cycles > into->settle_cycles ||
                   from->register_limit < into->register_limit ||
                   (from->wgmma_uncommitted && !into->wgmma_uncommitted);
    into->wgmma_uncommitted |= from->wgmma_uncommitted;
    into->busy_scoreboards |= from->busy_scoreboards;
    into->settle_cycles = (uint8_t)max_u64(into->settle_cycles, from->settle_cycles);
    into->register_limit = (uint16_t)min_u64(into->register_limit, from->register_limit);
    for (unsigned i = 0; i < SASS_SCOREBOARDS; i++)
        changed |= regset_add(&into->scoreboarded[i], &from->scoreboarded[i]);
    changed |= regset_add(&into->untracked_reads, &from->untracked_reads);
    changed |= regset_add(&into->untracked_writes, &from->untracked_writes);
    changed |= regset_add(&into->wgmma, &from->wgmma);
    return changed;
}

struct sass_hazards *sass_hazards_solve(const struct sass_cfg *cfg, uint16_t register_limit)
{
    struct sass_hazards *at_start = calloc(cfg->block_count, sizeof *at_start);
    bool *stale = calloc(cfg->block_count, sizeof *stale);
    if (!at_start || !stale) {
        free(at_start);
        free(stale);
        return NULL;
    }
    at_start[0] = (struct sass_hazards){.register_limit = register_limit, .reached = true};
    stale[0] = true;

    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t b = 0; b < cfg->block_count; b++) {
            if (!stale[b])
                continue;
            stale[b] = false;
            const struct sass_block *block = &cfg->blocks[b];
            struct sass_hazards state = at_start[b];
            for (uint32_t i = block->first; i < block->end; i++)
                sass_hazards_step(&state, &cfg->insns[i]);
            for (uint32_t i = 0; i < block->successor_count; i++) {
                uint32_t successor = cfg->successors[block->first_successor + i];
                if (merge(&at_start[successor], &state))
                    changed = stale[successor] = true;
            }
        }
    }
    free(stale);
    return at_start;
}

struct regset sass_hazards_untouchable(const struct sass_hazards *state)
{
    struct regset set = state->wgmma;
    regset_add(&set, &state->untracked_reads);
    regset_add(&set, &state->untracked_writes);
    return set;
}

unsigned sass_hazards_waits(const struct sass_hazards *state, sass_reg reg)
{
    unsigned waits = 0;
    for (unsigned busy = state->busy_scoreboards; busy; busy &= busy - 1) {
        int i = __builtin_ctz(busy);
        waits |= (unsigned)regset_has(&state->scoreboarded[i], reg) << i;
    }
    return waits;
}

unsigned sass_hazards_waits_to_read(const struct sass_hazards *state, const struct sass_insn *insn)
{
    unsigned waits = (unsigned)sass_get(insn->word, SASS_WAIT_MASK);
    REGSET_FOR_EACH (reg, &insn->uses)
        waits |= reg >= REG_P0 ? sass_hazards_waits(state, reg) : 0;
    return waits;
}
