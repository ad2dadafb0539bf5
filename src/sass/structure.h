/* What the shape of the control-flow graph says about how often blocks run. */
#pragma once

#include "sass/cfg.h"

struct sass_block_shape {
    /* Blocks with the same value are run by the same number of threads. That says nothing of warps:
       one warp can leave a branch by both edges. */
    uint64_t equivalence;
    /* The loops around it, not counting those that only wait. */
    uint32_t loop_depth;
};

struct sass_loop {
    const uint32_t *blocks; /* the header, and then the others by address */
    uint32_t block_count;
};

/* Gives each loop ahead of those within it. False if memory runs out. */
bool sass_visit_loops(const struct sass_cfg *cfg,
                      void (*visit)(void *state, const struct sass_loop *loop), void *state);

/* One for each block. The caller frees the result, which is NULL if memory ran out. */
struct sass_block_shape *sass_structure(const struct sass_cfg *cfg);
