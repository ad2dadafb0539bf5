#include "base/threads.h"

#include <signal.h>
#include <string.h>
#include <time.h>

bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                  struct error *err)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int result = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (result != 0)
        return fail(err, "a thread could not be started: %s", strerror(result));
    pthread_setname_np(*thread, name);
    return true;
}

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

uint64_t monotonic_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t epoch_now(void)
{
    return read_clock(CLOCK_REALTIME);
}

void condition_wait_for(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t nanoseconds)
{
    uint64_t end = monotonic_now() + nanoseconds;
    struct timespec deadline = {(time_t)(end / SECOND), (long)(end % SECOND)};
    pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &deadline);
}
