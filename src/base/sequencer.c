#include "base/sequencer.h"

#include <sched.h>

#define LONGEST_SPIN MILLISECONDS(2)

static void sleep_until(struct sequencer *sequencer, uint64_t number)
{
    pthread_mutex_lock(&sequencer->lock);
    while (sequencer->current < number)
        pthread_cond_wait(&sequencer->passed, &sequencer->lock);
    pthread_mutex_unlock(&sequencer->lock);
}

/* The ordered part of writing a trace bounds its speed, so the next thread in line spins. */
void sequencer_await(struct sequencer *sequencer, uint64_t number)
{
    if (number == 0)
        return;
    sleep_until(sequencer, number - 1);
    uint64_t deadline = monotonic_now() + LONGEST_SPIN;
    while (sequencer->current < number && monotonic_now() < deadline)
        sched_yield();
    if (sequencer->current < number)
        sleep_until(sequencer, number);
}

void sequencer_pass(struct sequencer *sequencer)
{
    pthread_mutex_lock(&sequencer->lock);
    sequencer->current++;
    pthread_cond_broadcast(&sequencer->passed);
    pthread_mutex_unlock(&sequencer->lock);
}

void sequencer_end(struct sequencer *sequencer)
{
    pthread_mutex_lock(&sequencer->lock);
    pthread_mutex_unlock(&sequencer->lock);
}
