/* A pool of threads. Jobs start in the order that they came, so one may wait for an earlier one. */
#pragma once

#include "base/threads.h"

#include <stddef.h>

enum {
    MAX_WORKERS = 14,
};

/* The first member of a larger object, which `run` frees. */
struct job {
    void (*run)(struct job *job);
    size_t bytes; /* the memory that it holds */
    struct job *next;
};

struct worker {
    struct workers *pool;
    uint64_t job_number; /* counted from 1; 0 while idle */
};

struct workers {
    pthread_mutex_t lock;
    pthread_cond_t job_added;
    pthread_cond_t job_done;
    struct job *first;
    struct job *last;
    size_t bytes; /* held by jobs that are waiting or running */
    uint64_t submitted;
    uint64_t started;
    unsigned idle_count;
    unsigned thread_count;
    struct worker threads[MAX_WORKERS];
};

#define WORKERS_INITIALIZER                                                                        \
    {                                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER, .job_added = PTHREAD_COND_INITIALIZER,                  \
        .job_done = PTHREAD_COND_INITIALIZER                                                       \
    }

/* How many threads a pool may have: one for each core that the process may use. */
unsigned workers_limit(void);

/* Waits while the pool holds too much memory. That wait is what finally makes warps wait. */
void workers_submit(struct workers *pool, struct job *job);

/* Waits for every job that was submitted before the call. */
void workers_wait(struct workers *pool);
