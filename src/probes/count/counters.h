/* Decides what `instr_profile` counts, and where each count is kept.
 *
 * Every stretch counts its passes. Lanes are counted once among stretches that the same threads
 * run. Those in the deepest loops count in pairs of uniform registers that the kernel does not
 * name, which a warp adds to memory as its lanes exit; the rest add to memory at each pass. */
#pragma once

#include "base/buffer.h"
#include "rewrite/planner.h"

enum {
    MAX_HELD_COUNTS = 64,
};

struct stretch {
    uint32_t first; /* instruction indices */
    uint32_t end;
    uint32_t loop_depth;
    uint64_t equivalence;
    uint32_t counter;
    uint32_t threads_counter;
    sass_reg passes; /* the pair that holds each count, or URZ if memory does */
    sass_reg missing;
};

static inline bool stretch_counts_lanes(const struct stretch *stretch)
{
    return stretch->counter == stretch->threads_counter;
}

struct held_count {
    sass_reg pair;
    uint32_t counter;
};

/* For one function. */
struct counters {
    struct stretch *stretches; /* in address order */
    size_t stretch_count;
    struct held_count held[MAX_HELD_COUNTS];
    unsigned held_count;
    uint64_t *held_by_block; /* a bit for each that a thread may have added to by the block's end */
    uint32_t end_counter;
};

/* Numbers the counters from `first_counter`. `spare` are the uniform registers that it may use. */
bool counters_plan(struct counters *counters, const struct function *function,
                   uint32_t first_counter, struct regset spare, struct error *err);

/* Appends a description of each stretch. */
void counters_describe(const struct counters *counters, const struct function *function,
                       struct stretch_list *descriptions);

void counters_free(struct counters *counters);
