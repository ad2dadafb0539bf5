/* What one warp's access costs in sectors of global memory, or in passes over the shared banks. */
#pragma once

#include "sass/decode.h"
#include "trace/record.h"

enum {
    SECTOR_BYTES = 32,
    MATRIX_ROW_BYTES = 16,
    LARGEST_STACK_BYTES = 512 << 10,
};

/* `size` is a power of two up to 16, or 32 in global memory, and the addresses are its multiples.
 */
struct warp_access {
    const uint64_t *addresses;
    uint32_t lanes;
    unsigned size;
    bool is_matrix; /* ldmatrix or stmatrix, where each lane names a row */
};

/* The lanes that name a row. Each 4 bytes that a lane moves are one more matrix of 8 rows. */
static inline uint32_t matrix_row_lanes(unsigned lane_bytes)
{
    return (uint32_t)((UINT64_C(1) << (lane_bytes / 4 * 8)) - 1);
}

/* A stack grows down from the top of its window in the generic address space. */
static inline bool may_be_in_stack(uint64_t generic_address)
{
    return generic_address % MEMORY_WINDOW_BYTES >= MEMORY_WINDOW_BYTES - LARGEST_STACK_BYTES;
}

struct access_cost {
    unsigned bytes; /* those that several lanes name count once */
    unsigned spent;
    unsigned least; /* what a better layout would spend */
};

struct access_cost access_sectors(struct warp_access access);
struct access_cost access_wavefronts(struct warp_access access);

enum access_pattern {
    PATTERN_ONE_LANE,
    PATTERN_BROADCAST,
    PATTERN_CONTIGUOUS,
    PATTERN_STRIDED,
    PATTERN_IRREGULAR,
    PATTERN_COUNT,
};

/* Sets `*stride`, in bytes from lane to lane, for PATTERN_STRIDED. */
enum access_pattern access_pattern(struct warp_access access, int64_t *stride);
