#include "base/workers.h"

#include "base/util.h"

#include <sched.h>

enum {
    MAX_HELD_BYTES = 128 << 20,
};

static struct job *take_job(struct workers *pool)
{
    pool->idle_count++;
    while (!pool->first)
        pthread_cond_wait(&pool->job_added, &pool->lock);
    pool->idle_count--;
    struct job *job = pool->first;
    pool->first = job->next;
    return job;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct workers *pool = worker->pool;
    pthread_mutex_lock(&pool->lock);
    for (;;) {
        struct job *job = take_job(pool);
        size_t bytes = job->bytes;
        worker->job_number = ++pool->started;
        pthread_mutex_unlock(&pool->lock);

        job->run(job);

        pthread_mutex_lock(&pool->lock);
        worker->job_number = 0;
        pool->bytes -= bytes;
        pthread_cond_broadcast(&pool->job_done);
    }
    return NULL;
}

unsigned workers_limit(void)
{
    cpu_set_t cores;
    int count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
    return (unsigned)min_u64((uint64_t)count, MAX_WORKERS);
}

/* Threads start as they are needed, so a short trace costs one. */
static void add_thread_if_needed(struct workers *pool)
{
    if (pool->submitted - pool->started < pool->idle_count || pool->thread_count == MAX_WORKERS ||
        pool->thread_count >= workers_limit())
        return;
    struct worker *worker = &pool->threads[pool->thread_count];
    struct error ignored;
    pthread_t thread;
    worker->pool = pool;
    if (thread_start(&thread, "cutracer-work", work, worker, &ignored)) {
        pthread_detach(thread);
        pool->thread_count++;
    }
}

void workers_submit(struct workers *pool, struct job *job)
{
    pthread_mutex_lock(&pool->lock);
    while (pool->bytes > MAX_HELD_BYTES)
        pthread_cond_wait(&pool->job_done, &pool->lock);
    add_thread_if_needed(pool);
    if (pool->thread_count == 0) {
        pthread_mutex_unlock(&pool->lock);
        job->run(job);
        return;
    }

    job->next = NULL;
    *(pool->first ? &pool->last->next : &pool->first) = job;
    pool->last = job;
    pool->bytes += job->bytes;
    pool->submitted++;
    pthread_cond_signal(&pool->job_added);
    pthread_mutex_unlock(&pool->lock);
}

static bool has_unfinished(const struct workers *pool, uint64_t last_job)
{
    bool found = pool->started < last_job;
    for (unsigned i = 0; i < pool->thread_count; i++)
        found |= pool->threads[i].job_number != 0 && pool->threads[i].job_number <= last_job;
    return found;
}

void workers_wait(struct workers *pool)
{
    pthread_mutex_lock(&pool->lock);
    for (uint64_t last_job = pool->submitted; has_unfinished(pool, last_job);)
        pthread_cond_wait(&pool->job_done, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}
