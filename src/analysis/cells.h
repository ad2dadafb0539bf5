/* Sets of places in one block's shared memory. */
#pragma once

#include "base/util.h"
#include "code/operands.h"

enum {
    CELL_BYTES = 16, /* the unit of a matrix descriptor's address */
    CELLS = 1 << 14,
};

struct cells {
    uint64_t words[CELLS / 64];
};

struct cell_range {
    uint32_t first;
    uint32_t end;
};

static inline struct cell_range cell_range_of(uint32_t address, uint32_t bytes)
{
    uint64_t offset = shared_offset(address);
    return (struct cell_range){(uint32_t)(offset / CELL_BYTES),
                               (uint32_t)min_u64(divide_up(offset + bytes, CELL_BYTES), CELLS)};
}

static inline void cells_add(struct cells *cells, struct cell_range range)
{
    for (uint32_t cell = range.first; cell < range.end; cell++)
        cells->words[cell / 64] |= UINT64_C(1) << (cell % 64);
}

static inline bool cells_have(const struct cells *cells, uint32_t cell)
{
    return cells->words[cell / 64] >> (cell % 64) & 1;
}

static inline unsigned cells_in_common(const struct cells *a, const struct cells *b)
{
    unsigned count = 0;
    for (size_t i = 0; i < COUNT_OF(a->words); i++)
        count += (unsigned)__builtin_popcountll(a->words[i] & b->words[i]);
    return count;
}
