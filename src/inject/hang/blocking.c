#include "inject/hang/blocking.h"

#include "base/id_map.h"
#include "base/threads.h"

/* A host that keeps making short calls is inside one most of the time. */
#define LONG_CALL SECOND

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct id_map calls; /* from a thread to the time when its call began */

/* Of the latest run of queries that found work unfinished, with no long pause among them. */
static uint64_t first_query;
static uint64_t last_query;

void blocking_begin(void)
{
    uint64_t now = monotonic_now();
    pthread_mutex_lock(&lock);
    id_map_put(&calls, pthread_self(), (void *)now);
    pthread_mutex_unlock(&lock);
}

static void begin_call(const struct call *call)
{
    (void)call;
    blocking_begin();
}

static void end_call(const struct call *call)
{
    pthread_mutex_lock(&lock);
    id_map_remove(&calls, pthread_self());
    if (*call->result == CUDA_ERROR_NOT_READY) {
        uint64_t now = monotonic_now();
        if (now >= last_query + LONG_CALL)
            first_query = now;
        last_query = now;
    }
    pthread_mutex_unlock(&lock);
}

const struct hook blocking_hook = {.enter = begin_call, .exit = end_call};

bool host_is_blocked(void)
{
    uint64_t now = monotonic_now();
    pthread_mutex_lock(&lock);
    bool is_blocked = last_query >= first_query + LONG_CALL && now < last_query + LONG_CALL;
    for (size_t i = 0; i < calls.capacity; i++) {
        uint64_t began = (uintptr_t)calls.slots[i].value;
        is_blocked |= began && now >= began + LONG_CALL;
    }
    pthread_mutex_unlock(&lock);
    return is_blocked;
}
