/* Lets threads through a stretch of code one at a time, in the order of their numbers from 0. */
#pragma once

#include "base/threads.h"

struct sequencer {
    pthread_mutex_t lock;
    pthread_cond_t passed;
    _Atomic uint64_t current;
};

#define SEQUENCER_INITIALIZER                                                                      \
    {                                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER, .passed = PTHREAD_COND_INITIALIZER                      \
    }

void sequencer_await(struct sequencer *sequencer, uint64_t number);
void sequencer_pass(struct sequencer *sequencer);

/* For the last in line: waits until the one before it has let go, so that `sequencer` can be freed.
 */
void sequencer_end(struct sequencer *sequencer);
