/* Which registers hold a value that the program may still read. */
#pragma once

#include "sass/cfg.h"

/* For each instruction, what is live just before it. Code outside the section, reached by an
   absolute call or return, is taken to read all of `seen_outside`. The caller frees the result,
   which is NULL if memory ran out. */
struct regset *sass_liveness(const struct sass_cfg *cfg, const struct regset *seen_outside);

/* Likewise, the general registers of every warpgroup MMA that can be reached without passing a
   fence. A warp hands them over at the fence, and the MMA need not wait for a warp that lags behind
   its group. So even an accumulator that looks dead may be overwritten at any time. */
struct regset *sass_wgmma_claims(const struct sass_cfg *cfg);
