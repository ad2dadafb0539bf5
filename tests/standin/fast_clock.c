/* Preloaded, this makes the monotonic clock run CLOCK_RATE times as fast. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SECOND INT64_C(1000000000)

static int64_t rate(void)
{
    const char *text = getenv("CLOCK_RATE");
    return text ? strtol(text, NULL, 10) : 1;
}

static int64_t nanoseconds(const struct timespec *time)
{
    return time->tv_sec * SECOND + time->tv_nsec;
}

static struct timespec time_of(int64_t count)
{
    return (struct timespec){count / SECOND, count % SECOND};
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    if (clock == CLOCK_MONOTONIC)
        *now = time_of(nanoseconds(now) * rate());
    return result;
}

int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *lock, clockid_t clock,
                           const struct timespec *deadline)
{
    int (*wait)(pthread_cond_t *, pthread_mutex_t *, clockid_t, const struct timespec *);
    *(void **)&wait = dlsym(RTLD_NEXT, "pthread_cond_clockwait");
    struct timespec real = time_of(nanoseconds(deadline) / rate());
    return wait(condition, lock, clock, clock == CLOCK_MONOTONIC ? &real : deadline);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
