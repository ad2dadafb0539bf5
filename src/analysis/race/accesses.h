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

void access_perform(const struct warp_step *step);
