/* Full chunks that the workers copy out of the channel themselves. The GPU's writes are in no
 * cache, so the collector's one thread could copy only 2 to 5 GB of them a second. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "inject/channel/channel.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    MAX_DEFERRED_COPIES = 2048,
};

/* The way back for those chunks: workers add them, and the collector offers them to the warps. */
struct chunk_returns {
    /* The collector's. */
    struct channel *channel;
    uint32_t outstanding; /* including those in `returned` */

    pthread_mutex_t lock;
    pthread_cond_t has_returned;
    atomic_uint returned_count;
    uint32_t returned[MAX_DEFERRED_COPIES];
};

struct deferred_copy {
    struct delivery delivery;
    size_t offset; /* of its run */
};

/* Those of one batch. */
struct deferred_copies {
    struct chunk_returns *returns;
    ARRAY(struct deferred_copy) list;
};

void chunk_returns_init(struct chunk_returns *returns, struct channel *channel);

/* Whether the chunk is worth leaving to a worker, and warps can do without it. */
bool chunk_returns_can_spare(const struct chunk_returns *returns, const struct delivery *delivery);

/* Offers the chunks that have come back to the warps. */
void chunk_returns_reclaim(struct chunk_returns *returns);

/* Waits until all have come back. */
void chunk_returns_wait(struct chunk_returns *returns);

/* Sets aside room in `runs` for the events, and takes their chunk. False if memory runs out. */
bool deferred_copies_add(struct deferred_copies *copies, struct chunk_returns *returns,
                         const struct delivery *delivery, struct buffer *runs);

/* On any thread: fills that room, gives the chunks back, and frees the list. */
void deferred_copies_complete(struct deferred_copies *copies, struct buffer *runs);
