/* Lets threads through a stretch of code one at a time, in the order of their numbers from 0. */
#pragma once

#include "base/threads.h"

struct turns {
    pthread_mutex_t lock;
    pthread_cond_t passed;
    _Atomic uint64_t current;
};

#define TURNS_INITIALIZER                                                                          \
    {                                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER, .passed = PTHREAD_COND_INITIALIZER                      \
    }

void turns_await(struct turns *turns, uint64_t number);
void turns_pass(struct turns *turns);

/* For the last in line: waits until the one before it has let go, so that `turns` can be freed. */
void turns_end(struct turns *turns);
