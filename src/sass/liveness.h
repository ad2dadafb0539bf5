/* Which registers hold a value that the program may still read. */
#pragma once

#include "sass/cfg.h"

/* For each instruction, what is live just before it. Code outside the section, reached by an
   absolute call or return, is taken to read all of `seen_outside`. The caller frees the result,
   which is NULL if memory ran out. */
struct regset *sass_liveness(const struct sass_cfg *cfg, const struct regset *seen_outside);
