/* Gives a launch the bounds of the memory that its arguments point to. */
#pragma once

#include "analysis/allocations.h"
#include "inject/kernel/twin.h"

/* The blocks of a pool that a graph's node was captured with. */
ARRAY_TYPE(lent_blocks, struct extent);

void bounds_find_lent(const struct buffer *arguments, struct moment captured,
                      struct lent_blocks *blocks);

/* Fills in the end of the twin's arguments. `lent` is NULL for a direct launch. Returns whether
   every global access then has bounds. */
bool bounds_fill(struct twin_arguments *arguments, const struct twin *twin,
                 const struct lent_blocks *lent);
