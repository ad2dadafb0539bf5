/* Threads and clocks, as a guest in someone else's process needs them. */
#pragma once

#include "base/error.h"

#include <pthread.h>
#include <stdint.h>

#define MILLISECONDS(count) ((uint64_t)(count)*1000000)
#define SECOND MILLISECONDS(1000)

/* The thread starts with every signal blocked, so that the program's handlers never run on it. */
bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                  struct error *err);

/* Nanoseconds. */
uint64_t monotonic_now(void);
uint64_t epoch_now(void);

void condition_wait_for(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t nanoseconds);
