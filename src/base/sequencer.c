#include "base/sequencer.h"

#include <sched.h>

#define LONGEST_SPIN MILLISECONDS(2)

static void sleep_until(struct turns *turns, uint64_t number)
{
    pthread_mutex_lock(&turns->lock);
    while (turns->current < number)
        pthread_cond_wait(&turns->passed, &turns->lock);
    pthread_mutex_unlock(&turns->lock);
}

/* Such a stretch bounds the speed of a large trace, so the next in line stays awake. */
void turns_await(struct turns *turns, uint64_t number)
{
    if (number == 0)
        return;
    sleep_until(turns, number - 1);
    uint64_t deadline = monotonic_now() + LONGEST_SPIN;
    while (turns->current < number && monotonic_now() < deadline)
        sched_yield();
    if (turns->current < number)
        sleep_until(turns, number);
}

void turns_pass(struct turns *turns)
{
    pthread_mutex_lock(&turns->lock);
    turns->current++;
    pthread_cond_broadcast(&turns->passed);
    pthread_mutex_unlock(&turns->lock);
}

void turns_end(struct turns *turns)
{
    pthread_mutex_lock(&turns->lock);
    pthread_mutex_unlock(&turns->lock);
}
