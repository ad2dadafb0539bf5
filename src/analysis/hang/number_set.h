/* Sets of warps or lanes, and how they are put in words. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"

#include <stdint.h>

/* Text that lasts to the end of the expression that makes it. */
struct phrase {
    char text[160];
};

struct number_range {
    uint64_t first;
    uint64_t last;
};

/* Ascending numbers, as ranges. Start from zeros, and free `ranges`. */
struct number_set {
    ARRAY(struct number_range) ranges;
    uint64_t count;
};

void number_set_add(struct number_set *set, uint64_t first, uint64_t count);
uint64_t number_set_first(const struct number_set *set);

/* "7", or "0-3". */
struct phrase number_set_range(const struct number_set *set, size_t index);

/* "warp 3", or "12 warps (0-3, 8-15)". */
struct phrase number_set_phrase(const struct number_set *set, const char *noun);
