/* Finds the registers that a probe works in, and gives them back as they were. */
#pragma once

#include "code/function.h"
#include "sass/emit.h"

enum scratch_pair {
    SCRATCH_ADDRESS,
    SCRATCH_DATA,
    SCRATCH_LINK,
    SCRATCH_PAIRS,
};

enum {
    /* Spills lie below the stack pointer, which is 8-byte aligned. */
    SCRATCH_STACK_BYTES = 32,
    SCRATCH_RPC_OFFSET = -SCRATCH_STACK_BYTES,
};

/* A place between two instructions. */
struct point {
    uint32_t index; /* of the instruction that follows */
    const struct regset *live;
    const struct sass_hazards *hazards;
};

struct scratch {
    sass_reg address; /* aligned pairs */
    sass_reg data;
    sass_reg link; /* a return address, then the borrowed predicate's value */
    sass_reg predicate;
    sass_reg spill_base;
    uint8_t scoreboard;
    uint8_t waits;
    uint8_t settle_cycles;
    uint8_t spilled; /* BIT(enum scratch_pair) */
    bool saves_predicate;
    bool saves_rpc; /* the RPC pair, which a probe's branches may overwrite */
};

static inline bool scratch_uses_stack(const struct scratch *scratch)
{
    return scratch->spilled || scratch->saves_rpc;
}

/* Takes dead registers if there are any, else spills. It leaves `keep` alone. */
bool scratch_find(const struct function *function, struct point point, const struct regset *keep,
                  struct scratch *scratch, struct error *err);

/* The same for a probe that needs only the first few pairs. Each of the others is RZ, unless it is
   dead and idle. */
bool scratch_find_pairs(const struct function *function, struct point point,
                        const struct regset *keep, unsigned needed, struct scratch *scratch,
                        struct error *err);

/* The general registers and predicates that a probe may overwrite without saving them, once it has
   waited for their scoreboards. */
struct regset scratch_dead(const struct function *function, struct point point);

/* These bracket a probe. `waits` names further scoreboards to wait on first. */
void scratch_borrow(struct emitter *e, const struct scratch *scratch, unsigned waits);
void scratch_return(struct emitter *e, const struct scratch *scratch);

/* A register count with room for scratch, if as many warps still fit an SM with it. So every
   launch, cooperative grid and cluster that fitted before still does. */
uint32_t scratch_register_count(const struct sass_dialect *dialect, uint32_t registers);
