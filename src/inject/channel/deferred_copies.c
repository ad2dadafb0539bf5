#include "inject/channel/deferred_copies.h"

#include "base/util.h"
#include "trace/wire.h"

#include <string.h>

enum {
    FEWEST_DEFERRED_WORDS = 128, /* fewer are as quickly copied as noted */
};

void chunk_returns_init(struct chunk_returns *returns, struct channel *channel)
{
    *returns = (struct chunk_returns){
        .channel = channel,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_returned = PTHREAD_COND_INITIALIZER,
    };
}

/* Half of the surplus keeps going round, so that slow workers never look like a silent kernel. */
bool chunk_returns_can_spare(const struct chunk_returns *returns, const struct delivery *delivery)
{
    return delivery->word_count >= FEWEST_DEFERRED_WORDS &&
           returns->outstanding < min_u64(returns->channel->surplus / 2, MAX_DEFERRED_COPIES);
}

void chunk_returns_reclaim(struct chunk_returns *returns)
{
    if (atomic_load_explicit(&returns->returned_count, memory_order_relaxed) == 0)
        return;
    pthread_mutex_lock(&returns->lock);
    uint32_t count = atomic_exchange(&returns->returned_count, 0);
    channel_offer(returns->channel, returns->returned, count);
    pthread_mutex_unlock(&returns->lock);
    returns->outstanding -= count;
}

void chunk_returns_wait(struct chunk_returns *returns)
{
    pthread_mutex_lock(&returns->lock);
    while (returns->returned_count < returns->outstanding)
        pthread_cond_wait(&returns->has_returned, &returns->lock);
    pthread_mutex_unlock(&returns->lock);
}

bool deferred_copies_add(struct deferred_copies *copies, struct chunk_returns *returns,
                         const struct delivery *delivery, struct buffer *runs)
{
    size_t size = wire_run_bytes(delivery->word_count);
    if (!array_reserve(&copies->list, 1) || !buffer_reserve(runs, size))
        return false;
    copies->list.items[copies->list.count++] = (struct deferred_copy){*delivery, runs->size};
    runs->size += size;
    copies->returns = returns;
    returns->outstanding++;
    return true;
}

static void copy_out(const struct deferred_copy *copy, struct buffer *runs)
{
    const struct delivery *delivery = &copy->delivery;
    struct wire_run *run = (struct wire_run *)(runs->data + copy->offset);
    *run = (struct wire_run){delivery->warp, (uint32_t)delivery->word_count};
    memcpy(run + 1, delivery->events, delivery->word_count * sizeof *delivery->events);
    channel_wipe(delivery);
}

static void give_back(struct chunk_returns *returns, const struct deferred_copy *list, size_t count)
{
    pthread_mutex_lock(&returns->lock);
    uint32_t *returned = returns->returned + returns->returned_count;
    for (size_t i = 0; i < count; i++)
        returned[i] = list[i].delivery.chunk;
    returns->returned_count += (uint32_t)count;
    pthread_cond_signal(&returns->has_returned);
    pthread_mutex_unlock(&returns->lock);
}

void deferred_copies_complete(struct deferred_copies *copies, struct buffer *runs)
{
    const struct deferred_copy *list = copies->list.items;
    size_t count = copies->list.count;
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count)
            channel_prefetch(&list[i + 1].delivery);
        copy_out(&list[i], runs);
    }
    if (count > 0)
        give_back(copies->returns, list, count);
    array_free(&copies->list);
}
