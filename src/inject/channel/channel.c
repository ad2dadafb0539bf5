#include "inject/channel/channel.h"

#include "base/util.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    SLOT_MASK = CHANNEL_RING_SLOTS - 1,
    HEADER_WORDS = sizeof(struct chunk_header) / sizeof(uint32_t),
    PREFETCH_DISTANCE = 4,
    PREFETCHED_BYTES = 2048,
    CACHE_LINE = 64,
    LOOK_AHEAD_SLOTS = 1024,
};

struct chunk_state {
    uint32_t ticket; /* the one that it is offered to */
    bool offered;
    uint32_t words_read;
    uint32_t words_seen;
};

static _Atomic uint32_t *slot_of(const struct channel *channel, size_t ring, uint32_t ticket)
{
    return (_Atomic uint32_t *)(channel->block + ring) + (ticket & SLOT_MASK);
}

static uint32_t *words_of(const struct channel *channel, uint32_t chunk)
{
    return (uint32_t *)(channel->block + CHANNEL_CHUNKS + (size_t)chunk * channel->chunk_size);
}

static uint32_t offset_in_pool(const struct channel *channel, uint32_t device_low)
{
    return device_low - channel->device_low - CHANNEL_CHUNKS;
}

static uint32_t route_of(const struct channel *channel, uint32_t chunk)
{
    return atomic_load_explicit((_Atomic uint32_t *)words_of(channel, chunk), memory_order_acquire);
}

/* A warp has read its slot once it has written the chunk's header. */
static bool is_slot_in_use(const struct channel *channel, uint32_t ticket)
{
    uint32_t slot =
        atomic_load_explicit(slot_of(channel, CHANNEL_FREE_RING, ticket), memory_order_relaxed);
    uint32_t chunk = offset_in_pool(channel, slot) / channel->chunk_size;
    return chunk < channel->chunk_count && channel->states[chunk].offered &&
           channel->states[chunk].ticket == ticket - CHANNEL_RING_SLOTS &&
           route_of(channel, chunk) == 0;
}

static void offer_spares(struct channel *channel)
{
    while (channel->spare_count > 0 && !is_slot_in_use(channel, channel->next_free)) {
        uint32_t chunk = channel->spare[--channel->spare_count];
        uint32_t ticket = channel->next_free++;
        uint32_t address = channel->device_low + CHANNEL_CHUNKS + chunk * channel->chunk_size;
        channel->states[chunk] = (struct chunk_state){.ticket = ticket, .offered = true};
        /* Releases the zeroed chunk to the warp that polls this slot. */
        atomic_store_explicit(slot_of(channel, CHANNEL_FREE_RING, ticket),
                              address | (ticket >> CHANNEL_RING_BITS & CHANNEL_LAP_MASK),
                              memory_order_release);
    }
}

size_t channel_block_size(uint32_t chunk_size, uint32_t chunk_count)
{
    return CHANNEL_CHUNKS + (size_t)chunk_size * chunk_count;
}

bool channel_init(struct channel *channel, void *block, uint64_t device_address,
                  uint32_t chunk_size, uint32_t chunk_count, struct error *err)
{
    *channel = (struct channel){
        .block = block,
        .device_low = (uint32_t)device_address,
        .chunk_size = chunk_size,
        .chunk_count = chunk_count,
        .states = calloc(chunk_count, sizeof *channel->states),
        .spare = calloc(chunk_count, sizeof *channel->spare),
    };
    if (!channel->states || !channel->spare)
        return fail_memory(err);

    /* Every slot starts out in the lap before the first. */
    for (uint32_t ticket = 0; ticket < CHANNEL_RING_SLOTS; ticket++)
        atomic_init(slot_of(channel, CHANNEL_FREE_RING, ticket), CHANNEL_LAP_MASK);
    for (uint32_t chunk = chunk_count; chunk-- > 0;)
        channel->spare[channel->spare_count++] = chunk;
    offer_spares(channel);
    return true;
}

void channel_free(struct channel *channel)
{
    free(channel->states);
    free(channel->spare);
    *channel = (struct channel){0};
}

static void describe(const struct channel *channel, uint32_t chunk, size_t end_word,
                     struct delivery *delivery)
{
    uint32_t *words = words_of(channel, chunk);
    const struct chunk_header *header = (const struct chunk_header *)words;
    size_t first_word = HEADER_WORDS + channel->states[chunk].words_read;
    *delivery = (struct delivery){
        .chunk = chunk,
        .route = header->route,
        .warp = header->warp,
        .start = words,
        .events = words + first_word,
        .word_count = end_word > first_word ? end_word - first_word : 0,
    };
}

/* The GPU has just written these chunks, so none of them is in a cache. With only 512 bytes
   fetched ahead, a traced bf16 GEMM on an H200 took three times as long. */
static void prefetch(const uint32_t *words, size_t size)
{
    for (size_t at = 0; at < min_u64(size, PREFETCHED_BYTES); at += CACHE_LINE)
        __builtin_prefetch((const char *)words + at, 1, 2);
}

static void prefetch_ahead(const struct channel *channel)
{
    uint32_t ticket = channel->next_full + PREFETCH_DISTANCE;
    uint32_t slot =
        atomic_load_explicit(slot_of(channel, CHANNEL_FULL_RING, ticket), memory_order_relaxed);
    uint32_t chunk = offset_in_pool(channel, slot) / channel->chunk_size;
    if (slot == 0 || chunk >= channel->chunk_count)
        return;
    size_t size = offset_in_pool(channel, slot) % channel->chunk_size;
    prefetch(words_of(channel, chunk), channel->is_deferring ? sizeof(struct chunk_header) : size);
}

bool channel_take(struct channel *channel, struct delivery *delivery)
{
    for (;;) {
        /* Pairs with the warp's system-scope fence ahead of its store to the slot. */
        _Atomic uint32_t *place = slot_of(channel, CHANNEL_FULL_RING, channel->next_full);
        uint32_t slot = atomic_load_explicit(place, memory_order_acquire);
        if (slot == 0) {
            offer_spares(channel);
            return false;
        }
        atomic_store_explicit(place, 0, memory_order_relaxed);
        channel->next_full++;
        prefetch_ahead(channel);

        /* A kernel's stray store can reach this memory like any other. */
        uint32_t end = offset_in_pool(channel, slot & ~(uint32_t)CHANNEL_FLAG_MASK);
        uint32_t chunk = end / channel->chunk_size;
        if (chunk >= channel->chunk_count || !channel->states[chunk].offered)
            continue;
        channel->states[chunk].offered = false;
        describe(channel, chunk, end % channel->chunk_size / sizeof(uint32_t), delivery);
        delivery->warp_ended = slot & CHANNEL_WARP_ENDED;
        return true;
    }
}

uint32_t channel_end_of_handed_back(const struct channel *channel)
{
    uint32_t end = channel->next_full + LOOK_AHEAD_SLOTS;
    while (
        end != channel->next_full &&
        !atomic_load_explicit(slot_of(channel, CHANNEL_FULL_RING, end - 1), memory_order_relaxed))
        end--;
    return end;
}

static size_t used_bytes(const struct delivery *delivery)
{
    return (size_t)(delivery->events + delivery->word_count - delivery->start) * sizeof(uint32_t);
}

void channel_prefetch(const struct delivery *delivery)
{
    prefetch(delivery->start, used_bytes(delivery));
}

void channel_wipe(const struct delivery *delivery)
{
    memset(delivery->start, 0, used_bytes(delivery));
}

void channel_offer(struct channel *channel, const uint32_t *chunks, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        channel->spare[channel->spare_count++] = chunks[i];
    offer_spares(channel);
}

void channel_recycle(struct channel *channel, const struct delivery *delivery)
{
    channel_wipe(delivery);
    channel_offer(channel, &delivery->chunk, 1);
}

bool channel_peek(const struct channel *channel, uint32_t chunk, struct delivery *delivery)
{
    if (!channel->states[chunk].offered || route_of(channel, chunk) == 0)
        return false;
    describe(channel, chunk, channel->chunk_size / sizeof(uint32_t), delivery);
    delivery->is_open = true;
    return true;
}

void channel_consume(struct channel *channel, uint32_t chunk, size_t word_count)
{
    channel->states[chunk].words_read += (uint32_t)word_count;
}

uint32_t *channel_words_seen(struct channel *channel, uint32_t chunk)
{
    return &channel->states[chunk].words_seen;
}
