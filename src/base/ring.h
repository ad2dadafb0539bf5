/* The last items of a series. It grows to its limit as they come. */
#pragma once

#include "base/buffer.h"
#include "base/util.h"

/* Set the first two members; the rest start as zeros. Free `items`. */
struct ring {
    size_t item_size;
    size_t limit;
    uint64_t total; /* ever added */
    struct buffer items;
};

/* Room for the next item, or NULL if memory runs out. */
static inline void *ring_add(struct ring *ring)
{
    if (ring->total < ring->limit) {
        if (!buffer_reserve(&ring->items, ring->item_size))
            return NULL;
        ring->items.size += ring->item_size;
    }
    return ring->items.data + ring->total++ % ring->limit * ring->item_size;
}

static inline size_t ring_count(const struct ring *ring)
{
    return min_u64(ring->total, ring->limit);
}

/* An `age` of 0 is the newest. */
static inline void *ring_at(const struct ring *ring, size_t age)
{
    return ring->items.data + (ring->total - 1 - age) % ring->limit * ring->item_size;
}
