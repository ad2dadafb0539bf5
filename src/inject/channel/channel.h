/* The host's side of the channel (see trace/channel_layout.h). One thread at a time uses it, and it
   makes no CUDA call. */
#pragma once

#include "base/error.h"
#include "trace/channel_layout.h"

#include <stddef.h>

enum {
    CHANNEL_MAX_CHUNKS = CHANNEL_RING_SLOTS / 2,
};

struct channel {
    uint8_t *block;
    uint32_t device_low; /* the low half of the block's address on the device */
    uint32_t chunk_size;
    uint32_t chunk_count;
    uint32_t surplus;   /* chunks beyond one for each resident warp */
    bool is_deferring;  /* so this thread is unlikely to read the next chunks' events */
    uint32_t next_free; /* tickets */
    uint32_t next_full;
    struct chunk_state *states;
    uint32_t *spare; /* chunks that wait for a slot of the free ring */
    uint32_t spare_count;
};

/* Events of one warp that have not been seen before. */
struct delivery {
    uint32_t chunk;
    uint32_t route;
    uint32_t warp;
    uint32_t *start; /* of the chunk */
    const uint32_t *events;
    size_t word_count;
    bool warp_ended;
    bool is_open; /* the warp still holds the chunk */
};

size_t channel_block_size(uint32_t chunk_size, uint32_t chunk_count);

/* `block` is zeroed memory, which the device sees at an address aligned to the chunk size. */
bool channel_init(struct channel *channel, void *block, uint64_t device_address,
                  uint32_t chunk_size, uint32_t chunk_count, struct error *err);
void channel_free(struct channel *channel);

/* The next chunk that a warp has handed back, if any. Recycle it when done. */
bool channel_take(struct channel *channel, struct delivery *delivery);
void channel_recycle(struct channel *channel, const struct delivery *delivery);

/* The ticket after the last chunk that has been handed back, among the next thousand or so. It is
   beyond `next_full` if channel_take is held up by a warp that has yet to use its ticket. */
uint32_t channel_end_of_handed_back(const struct channel *channel);

/* The halves of recycling. Any thread may wipe a chunk that has been taken, or prefetch it. */
void channel_wipe(const struct delivery *delivery);
void channel_offer(struct channel *channel, const uint32_t *chunks, uint32_t count);
void channel_prefetch(const struct delivery *delivery);

/* The unread rest of a chunk that a warp holds; false if none does. No fence orders what it has
   written there, so trust only what was already visible a while ago. */
bool channel_peek(const struct channel *channel, uint32_t chunk, struct delivery *delivery);
void channel_consume(struct channel *channel, uint32_t chunk, size_t word_count);

/* A note of how many of the unread words were visible; it is forgotten when the chunk is taken. */
uint32_t *channel_words_seen(struct channel *channel, uint32_t chunk);
