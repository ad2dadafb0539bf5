#include "inject/channel/deferred_copies.h"

#include "base/util.h"
#include "trace/wire.h"

#include <string.h>

enum {
    SMALLEST_LOAN_WORDS = 128, /* fewer are as quickly copied as noted */
};

struct loan {
    struct delivery delivery;
    size_t offset; /* of its run */
};

void lender_init(struct lender *lender, struct channel *channel)
{
    *lender = (struct lender){
        .channel = channel,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .repaid = PTHREAD_COND_INITIALIZER,
    };
}

/* Half of the surplus keeps going round, so that slow workers never look like a silent kernel. */
bool lender_can_spare(const struct lender *lender, const struct delivery *delivery)
{
    return delivery->word_count >= SMALLEST_LOAN_WORDS &&
           lender->lent < min_u64(lender->channel->surplus / 2, MAX_LOANS);
}

void lender_reclaim(struct lender *lender)
{
    if (atomic_load_explicit(&lender->returned_count, memory_order_relaxed) == 0)
        return;
    pthread_mutex_lock(&lender->lock);
    uint32_t count = atomic_exchange(&lender->returned_count, 0);
    channel_offer(lender->channel, lender->returned, count);
    pthread_mutex_unlock(&lender->lock);
    lender->lent -= count;
}

void lender_finish(struct lender *lender)
{
    pthread_mutex_lock(&lender->lock);
    while (lender->returned_count < lender->lent)
        pthread_cond_wait(&lender->repaid, &lender->lock);
    pthread_mutex_unlock(&lender->lock);
}

bool loans_add(struct loans *loans, struct lender *lender, const struct delivery *delivery,
               struct buffer *runs)
{
    size_t size = wire_run_bytes(delivery->word_count);
    struct loan *loan = (struct loan *)buffer_reserve(&loans->list, sizeof *loan);
    if (!loan || !buffer_reserve(runs, size))
        return false;
    *loan = (struct loan){*delivery, runs->size};
    loans->list.size += sizeof *loan;
    runs->size += size;
    loans->lender = lender;
    lender->lent++;
    return true;
}

static void copy_out(const struct loan *loan, struct buffer *runs)
{
    const struct delivery *delivery = &loan->delivery;
    struct wire_run *run = (struct wire_run *)(runs->data + loan->offset);
    *run = (struct wire_run){delivery->warp, (uint32_t)delivery->word_count};
    memcpy(run + 1, delivery->events, delivery->word_count * sizeof *delivery->events);
    channel_wipe(delivery);
}

static void give_back(struct lender *lender, const struct loan *list, size_t count)
{
    pthread_mutex_lock(&lender->lock);
    uint32_t *returned = lender->returned + lender->returned_count;
    for (size_t i = 0; i < count; i++)
        returned[i] = list[i].delivery.chunk;
    lender->returned_count += (uint32_t)count;
    pthread_cond_signal(&lender->repaid);
    pthread_mutex_unlock(&lender->lock);
}

void loans_repay(struct loans *loans, struct buffer *runs)
{
    const struct loan *list = (const struct loan *)loans->list.data;
    size_t count = loans->list.size / sizeof *list;
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count)
            channel_prefetch(&list[i + 1].delivery);
        copy_out(&list[i], runs);
    }
    if (count > 0)
        give_back(loans->lender, list, count);
    buffer_free(&loans->list);
}
