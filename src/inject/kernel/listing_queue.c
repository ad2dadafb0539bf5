#include "inject/kernel/listing_queue.h"

#include "base/workers.h"
#include "inject/kernel/cubin_dump.h"
#include "inject/kernel/delay_log.h"
#include "inject/kernel/listing.h"
#include "inject/process/session.h"

#include <stdlib.h>

/* nvdisasm takes as long to start as to list tens of thousands of instructions, so the kernels that
   are waiting share one run of it. */
enum {
    BATCH_KERNELS = 256,
    BATCH_INSTRUCTIONS = 16 << 10,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t batch_done = PTHREAD_COND_INITIALIZER;
static struct kernel *first_waiting; /* each is held */
static struct kernel *last_waiting;

/* Apart from the writers, which may all be waiting for one of these. */
static struct workers listers = WORKERS_INITIALIZER;

static struct kernel_listing *finish_listing(const struct kernel *kernel,
                                             struct kernel_listing *listing)
{
    if (!kernel_listing_fill(listing, &kernel->twin->code)) {
        kernel_listing_free(listing);
        return NULL;
    }
    if (session_config()->dump_cubin && cubin_dump(kernel, &listing->cubin_path))
        listing->info.cubin_path = listing->cubin_path.shown;
    delay_log_write(&kernel->twin->code, &listing->info);
    return listing;
}

/* Takes the oldest kernels that are waiting. With the lock held. */
static size_t take_batch(struct kernel *batch[BATCH_KERNELS])
{
    size_t count = 0;
    size_t instructions = 0;
    for (; first_waiting && count < BATCH_KERNELS && instructions < BATCH_INSTRUCTIONS; count++) {
        batch[count] = first_waiting;
        instructions += first_waiting->twin->code.instruction_count;
        first_waiting = first_waiting->next_unlisted;
    }
    return count;
}

/* With the lock held, which it lets go of meanwhile. */
static void make_batch(void)
{
    struct kernel *batch[BATCH_KERNELS];
    struct kernel_listing *listings[BATCH_KERNELS];
    struct listing_requests requests = {0};
    size_t count = take_batch(batch);
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; i < count; i++)
        listings[i] = kernel_listing_new(&batch[i]->info, &batch[i]->twin->code, &requests);
    sass_listings_create(requests.items, requests.count);
    array_free(&requests);
    for (size_t i = 0; i < count; i++) {
        batch[i]->listing = finish_listing(batch[i], listings[i]);
        batch[i]->is_listed = true;
        kernel_release(batch[i]);
    }
    pthread_mutex_lock(&lock);
    pthread_cond_broadcast(&batch_done);
}

/* Returns whether the kernel is new to the queue. */
static bool enqueue(struct kernel *kernel)
{
    if (kernel->is_listing_requested)
        return false;
    pthread_mutex_lock(&lock);
    bool is_new = !atomic_exchange(&kernel->is_listing_requested, true);
    if (is_new) {
        *(first_waiting ? &last_waiting->next_unlisted : &first_waiting) = kernel;
        last_waiting = kernel_hold(kernel);
    }
    pthread_mutex_unlock(&lock);
    return is_new;
}

const struct trace_kernel *kernel_listing_get(struct kernel *kernel)
{
    if (!kernel->is_listed) {
        enqueue(kernel);
        pthread_mutex_lock(&lock);
        while (!kernel->is_listed) {
            if (first_waiting)
                make_batch();
            else
                pthread_cond_wait(&batch_done, &lock);
        }
        pthread_mutex_unlock(&lock);
    }
    return kernel->listing ? &kernel->listing->info : NULL;
}

static void run_prefetch(struct job *job)
{
    free(job);
    pthread_mutex_lock(&lock);
    if (first_waiting)
        make_batch();
    pthread_mutex_unlock(&lock);
}

void kernel_listing_prefetch(struct kernel *kernel)
{
    struct job *job = enqueue(kernel) ? malloc(sizeof *job) : NULL;
    if (!job)
        return;
    *job = (struct job){.run = run_prefetch};
    workers_submit(&listers, job);
}
