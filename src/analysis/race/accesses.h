/* Checks each access against the earlier ones to the same bytes. */
#pragma once

#include "analysis/race/replay.h"

/* Set in the addresses of shared memory, to keep them apart from global ones. */
#define IN_SHARED (UINT64_C(1) << 63)

struct accessor {
    const struct warp_step *step;
    struct access access;
    const uint32_t *clock; /* what comes before the access */
    bool is_async_proxy;
};

/* An access by the step's warp itself. Others change the agent and the clock. */
struct accessor accessor_of(const struct warp_step *step);

/* `data` is what a plain store leaves there, or NULL. */
void touch(struct accessor *accessor, uint64_t address, uint64_t size, const uint8_t *data);

/* The same for whole cells of the block's shared memory, in any order. */
void touch_shared_cells(struct accessor *accessor, const uint32_t *offsets, unsigned count);

/* Takes an access to a whole line, if the shadow needs no cells for it. */
bool touch_new_line(struct accessor *accessor, uint64_t address, unsigned lane_bytes,
                    const uint8_t *data);

/* Checks neighbouring lanes that fill a cell as one. Returns the lanes that are left. */
uint32_t touch_filled_cells(struct accessor *accessor, uint32_t lanes, const uint64_t *addresses,
                            uint32_t size, const uint32_t *const *words);

/* Whether lanes with `size` bytes each fill an aligned run of `bytes`, in order. */
static inline bool is_run(const uint64_t *addresses, uint32_t size, uint32_t bytes)
{
    bool fits = addresses[0] % bytes == 0;
    for (uint32_t i = 1, offset = size; fits && offset < bytes; i++, offset += size)
        fits = addresses[i] == addresses[0] + offset;
    return fits;
}
