/* The contract between probes and the host: how events leave the GPU.
 *
 * Each warp fills one *chunk* of pinned host memory at a time. To get one, it draws a ticket and
 * waits for the host to put a chunk in that ticket's slot of the free ring. It hands the chunk
 * back through the full ring in the same way. Chunks are recycled in any order, so a warp that is
 * parked at a barrier holds up no other. The host zeroes a chunk before offering it again.
 *
 * In a *quiet* twin, only the first warp takes a chunk at its start, and the others when they have
 * something to send. They count their ends in a *tally* in device memory, and the last one hands
 * back a chunk that is marked as a warp's end. A quiet twin that *samples* also records its chosen
 * blocks in the ordinary way, so each of their warps has such a chunk besides. */
#pragma once

#include <stdint.h>

enum {
    CHANNEL_RING_BITS = 18,
    CHANNEL_RING_SLOTS = 1 << CHANNEL_RING_BITS,

    /* Offsets in the host block, whose addresses all share their high 32 bits. */
    CHANNEL_FREE_RING = 0,
    CHANNEL_FULL_RING = CHANNEL_RING_SLOTS * 4,
    CHANNEL_CHUNKS = 2 * CHANNEL_RING_SLOTS * 4,

    /* Offsets of the two 32-bit ticket counters, in device memory. */
    CHANNEL_FREE_TICKETS = 0,
    CHANNEL_FULL_TICKETS = 128,
    CHANNEL_TICKET_BYTES = 256,
    CHANNEL_TALLIES = 1 << 18, /* they follow the tickets */

    /* Atomics on one address take turns, so warps count their ends in shares, by the low bits of
       their numbers. Each share has a table with a word for each tally. They follow the tallies. */
    CHANNEL_SHARE_BITS = 4,
    CHANNEL_SHARES = 1 << CHANNEL_SHARE_BITS,
    CHANNEL_SHARE_BYTES = CHANNEL_TALLIES * 4,

    /* A free slot holds the low half of a chunk's address, and in these bits the ticket's lap. */
    CHANNEL_LAP_MASK = 0xff,

    /* A full slot holds the low half of the address where the events end, and these flags. */
    CHANNEL_PUBLISHED = 1 << 0,
    CHANNEL_WARP_ENDED = 1 << 1,
    CHANNEL_FLAG_MASK = 7,

    /* Events are whole multiples of this, or of a sector if they hold a value for each lane. */
    CHANNEL_EVENT_ALIGNMENT = 8,
    CHANNEL_SECTOR = 32,
};

/* Events follow, and never reach the chunk's last byte. Chunks are aligned to their size. */
struct chunk_header {
    uint32_t route; /* never 0 */
    uint32_t warp;
    uint32_t unused[6];
};

/* Selects n if n + minus_first <= span, in 32 bits. */
struct channel_selector {
    uint32_t minus_first;
    uint32_t span;
};

/* Each has a ration of events (see channel_emit_ration), so that many of one cannot crowd out
   another. */
enum channel_topic {
    TOPIC_NAN,
    TOPIC_PLUS_INFINITY,
    TOPIC_DOUBTFUL, /* it may be a mask, or no number */
    TOPIC_BAD_STORE,
    TOPIC_BAD_LOAD, /* and all the rest */
    CHANNEL_TOPICS = 7,
};

/* The last warp zeroes it again. */
struct channel_tally {
    uint32_t ended_shares;
    uint32_t askers[CHANNEL_TOPICS];
};

enum {
    CHANNEL_FIRST_SHARE = CHANNEL_TICKET_BYTES + CHANNEL_TALLIES * sizeof(struct channel_tally),
    CHANNEL_QUIET_BYTES = CHANNEL_FIRST_SHARE + CHANNEL_SHARES * CHANNEL_SHARE_BYTES,
};

/* A region of the twin's parameter. */
struct channel_parameter {
    uint64_t tickets;
    uint64_t host_block;
    struct channel_selector ctas;
    union {
        struct channel_selector warps;
        struct {            /* for a quiet twin */
            uint32_t tally; /* its number */
            uint32_t last_warp;
        };
    };
    uint32_t route;    /* tells the host which launch a chunk belongs to */
    uint32_t pause_ns; /* between two tries of a loop that waits on an mbarrier */
};

_Static_assert(sizeof(struct chunk_header) == CHANNEL_SECTOR, "events start on a sector");
