/* Full chunks that the workers copy out of the channel themselves. The GPU's writes are in no
 * cache, so the collector's one thread could copy only 2 to 5 GB of them a second. */
#pragma once

#include "base/buffer.h"
#include "inject/channel/channel.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    MAX_LOANS = 2048,
};

struct lender {
    /* The collector's. */
    struct channel *channel;
    uint32_t lent; /* including those in `returned` */

    pthread_mutex_t lock;
    pthread_cond_t repaid;
    atomic_uint returned_count;
    uint32_t returned[MAX_LOANS];
};

/* Those of one batch. */
struct loans {
    struct lender *lender;
    struct buffer list;
};

void lender_init(struct lender *lender, struct channel *channel);

/* Whether the chunk is worth lending, and warps can do without it. */
bool lender_can_spare(const struct lender *lender, const struct delivery *delivery);

/* Offers the chunks that have come back to the warps. */
void lender_reclaim(struct lender *lender);

/* Waits until all have come back. */
void lender_finish(struct lender *lender);

/* Sets aside room in `runs` for the events, and takes their chunk. False if memory runs out. */
bool loans_add(struct loans *loans, struct lender *lender, const struct delivery *delivery,
               struct buffer *runs);

/* On any thread: fills that room, gives the chunks back, and frees the list. */
void loans_repay(struct loans *loans, struct buffer *runs);
