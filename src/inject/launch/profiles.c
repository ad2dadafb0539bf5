#include "inject/launch/profiles.h"

#include "base/threads.h"
#include "base/util.h"
#include "inject/launch/faults.h"
#include "inject/output/journal.h"
#include "inject/process/session.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define END_LIMIT MILLISECONDS(10000)
/* A copy can be queued behind the program's work, which may in turn be waiting for the host. */
#define COPY_LIMIT MILLISECONDS(1000)
#define COPY_SPIN MILLISECONDS(2)

#define STILL_RUNNING "the kernel was still running"

enum {
    CACHE_LINE = 128,
    POLL_MICROSECONDS = 1000,
};

/* How far the totals can be trusted, as of the launches seen. */
enum reading {
    READING_FINAL, /* or there can be no other */
    /* All threads had ended, but the last warp's other additions may have been a moment behind. */
    READING_WHOLE,
    READING_SHORT,
};

struct kernel_profile {
    struct kernel_profile *next;
    CUcontext _Atomic context; /* NULL once it is gone */
    CUstream stream;           /* one for all of the context's */
    CUdeviceptr counters;
    uint64_t *host_copy; /* pinned, so that asking for a copy never blocks */
    size_t copy_bytes;
    _Atomic uint64_t launches;
    _Atomic uint64_t threads;

    /* Under the save lock. */
    struct profile_counts *counts;
    enum reading reading;
    bool is_copying;
    bool is_overdue; /* the copy is from an earlier attempt */
};

/* Profiles are only ever added, at the front. */
static struct kernel_profile *_Atomic profiles;
static pthread_mutex_t save_lock = PTHREAD_MUTEX_INITIALIZER;
/* At exit no hook is running, so the waits for the copies are hooked like the program's. */
static _Thread_local bool is_saving;
static bool has_lost_counts; /* since the reports were last written */

static void save_at_exit(void)
{
    if (!session_is_forked())
        profiles_save(true);
}

/* Exit handlers run in reverse order, so ours comes ahead of those that shut the driver down. */
static void register_exit_handler(void)
{
    atexit(save_at_exit);
}

static bool find_stream(struct kernel_profile *profile, struct error *err)
{
    const struct kernel_profile *other = profiles;
    while (other && other->context != profile->context)
        other = other->next;
    profile->stream = other ? other->stream : NULL;
    return other || DRIVER_CALL(err, cuStreamCreate, &profile->stream, CU_STREAM_NON_BLOCKING);
}

static bool allocate(struct kernel_profile *profile, struct error *err)
{
    size_t size = COUNTER_COPIES * profile->copy_bytes;
    if (!driver_allocate_zeroed(&profile->counters, size, err))
        return false;
    bool ok = profile->counters >> 32 == (profile->counters + size - 1) >> 32 ||
              fail(err, "the driver put its counters across a 4 GiB boundary");
    if (ok && DRIVER_CALL(err, cuMemAllocHost_v2, (void **)&profile->host_copy, size) &&
        find_stream(profile, err))
        return true;
    if (profile->host_copy)
        driver.cuMemFreeHost(profile->host_copy);
    driver.cuMemFree_v2(profile->counters);
    return false;
}

struct kernel_profile *profile_new(CUcontext context, struct kernel *kernel,
                                   const struct twin_code *code, struct error *err)
{
    struct kernel_profile *profile = calloc(1, sizeof *profile);
    struct profile_counts *counts = profile_counts_new(kernel);
    bool ok = (profile && counts) || fail_memory(err);
    if (ok) {
        profile->context = context;
        profile->copy_bytes = round_up(code->counter_count * sizeof(uint64_t), CACHE_LINE);
        profile->counts = counts;
    }
    if (!ok || !allocate(profile, err)) {
        free(profile);
        free(counts);
        return NULL;
    }

    kernel_hold(kernel);
    pthread_mutex_lock(&save_lock);
    profile->next = profiles;
    counts->next = profile->next ? profile->next->counts : NULL;
    profiles = profile;
    pthread_mutex_unlock(&save_lock);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_exit_handler);
    return profile;
}

struct counter_parameter profile_parameter(const struct kernel_profile *profile)
{
    return (struct counter_parameter){profile->counters, (uint32_t)profile->copy_bytes, {0}};
}

void profile_expect(struct kernel_profile *profile, uint64_t threads)
{
    journal_profiled(profile->counts->kernel, 1);
    profile->threads += threads;
    profile->launches++;
}

void profile_cancel(struct kernel_profile *profile, uint64_t threads)
{
    profile->launches--;
    profile->threads -= threads;
    journal_profiled(profile->counts->kernel, -1);
}

void profiles_forget_context(CUcontext context)
{
    for (struct kernel_profile *profile = profiles; profile; profile = profile->next) {
        if (profile->context == context)
            profile->context = NULL;
    }
}

static void note_reading(struct kernel_profile *profile, enum reading reading, uint64_t launches,
                         const char *incomplete)
{
    profile->reading = reading;
    profile->counts->launches_seen = launches;
    profile->counts->incomplete = incomplete;
    profile->counts->is_unwritten = true;
}

/* The totals stay as they were last read. */
static void give_up(struct kernel_profile *profile, const char *why)
{
    uint64_t launches = profile->launches;
    bool is_whole = profile->reading == READING_WHOLE && launches == profile->counts->launches_seen;
    has_lost_counts |= !is_whole;
    note_reading(profile, READING_FINAL, launches, is_whole ? NULL : why);
}

static const char *why_unread(const struct kernel_profile *profile, CUresult result)
{
    if (!profile->context)
        return "its context had ended before the counters could be read";
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        return "the counts of its last launches could not be read, since device memory is full";
    return stop_from_result(result).kind != STOP_NONE
               ? "the counts of its last launches could not be read, as happens "
                 "after a kernel faults"
               : "the driver would not copy the counts of its last launches";
}

static void note_result(struct kernel_profile *profile, CUresult result)
{
    profile->is_copying = result == CUDA_SUCCESS;
    if (result != CUDA_SUCCESS)
        give_up(profile, why_unread(profile, result));
}

static CUresult enter_context(const struct kernel_profile *profile)
{
    CUcontext context = profile->context;
    return context ? driver.cuCtxPushCurrent_v2(context) : CUDA_ERROR_INVALID_CONTEXT;
}

static void leave_context(void)
{
    CUcontext left;
    driver.cuCtxPopCurrent_v2(&left);
}

static CUresult await_copy(const struct kernel_profile *profile, uint64_t start, uint64_t limit)
{
    CUresult result = enter_context(profile);
    if (result != CUDA_SUCCESS)
        return result;
    while ((result = driver.cuStreamQuery(profile->stream)) == CUDA_ERROR_NOT_READY &&
           monotonic_now() < start + limit) {
        if (monotonic_now() > start + COPY_SPIN)
            usleep(POLL_MICROSECONDS);
    }
    leave_context();
    return result;
}

/* A copy that came late is too old to use, and one that has yet to come is not asked for twice. */
static void start_copy(struct kernel_profile *profile)
{
    profile->is_overdue = profile->is_copying && await_copy(profile, 0, 0) == CUDA_ERROR_NOT_READY;
    if (profile->is_overdue)
        return;
    CUresult result = enter_context(profile);
    if (result == CUDA_SUCCESS) {
        result = driver.cuMemcpyDtoHAsync_v2(profile->host_copy, profile->counters,
                                             COUNTER_COPIES * profile->copy_bytes, profile->stream);
        leave_context();
    }
    note_result(profile, result);
}

static void add_up_copy(struct kernel_profile *profile)
{
    struct profile_counts *counts = profile->counts;
    size_t count = counts->kernel->twin->code.counter_count;
    uint64_t *restrict totals = memset(counts->totals, 0, count * sizeof *totals);
    for (size_t copy = 0; copy < COUNTER_COPIES; copy++) {
        const uint64_t *part = profile->host_copy + copy * profile->copy_bytes / sizeof *part;
        for (size_t i = 0; i < count; i++)
            totals[i] += part[i];
    }

    uint64_t launches = profile->launches;
    bool was_whole = profile->reading == READING_WHOLE && launches == counts->launches_seen;
    counts->launches_counted = launches;
    profile->is_copying = false;
    if (totals[COUNTER_OF_ENDED_THREADS] < profile->threads)
        note_reading(profile, READING_SHORT, launches, STILL_RUNNING);
    else
        note_reading(profile, was_whole ? READING_FINAL : READING_WHOLE, launches, NULL);
}

static void finish_copy(struct kernel_profile *profile, uint64_t start)
{
    CUresult result =
        profile->is_overdue ? CUDA_ERROR_NOT_READY : await_copy(profile, start, COPY_LIMIT);
    if (result == CUDA_SUCCESS)
        add_up_copy(profile);
    else if (result == CUDA_ERROR_NOT_READY)
        note_reading(profile, READING_SHORT, profile->launches, STILL_RUNNING);
    else
        note_result(profile, result);
}

static bool needs_reading(const struct kernel_profile *profile, enum reading enough)
{
    return profile->launches != profile->counts->launches_seen || profile->reading > enough;
}

static bool some_need_reading(enum reading enough)
{
    const struct kernel_profile *profile = profiles;
    while (profile && !needs_reading(profile, enough))
        profile = profile->next;
    return profile != NULL;
}

/* Reads each profile that is not good enough, once. */
static void read_profiles(enum reading enough)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    for (struct kernel_profile *profile = profiles; profile; profile = profile->next) {
        if (!needs_reading(profile, enough))
            continue;
        start_copy(profile);
        if (!profile->is_copying)
            journal_counts(profile->counts);
    }
    uint64_t start = monotonic_now();
    for (struct kernel_profile *profile = profiles; profile; profile = profile->next) {
        if (!profile->is_copying)
            continue;
        finish_copy(profile, start);
        journal_counts(profile->counts);
    }
    driver.cuThreadExchangeStreamCaptureMode(&mode);
}

static void write_reports(bool is_last)
{
    has_lost_counts = false;
    if (!profile_reports_write(profiles->counts, is_last))
        return;
    for (const struct profile_counts *counts = profiles->counts; counts; counts = counts->next) {
        if (counts->launches_seen > 0)
            journal_counts(counts);
    }
}

void profiles_secure(void)
{
    if (is_saving)
        return;
    pthread_mutex_lock(&save_lock);
    bool has_moved = some_need_reading(READING_WHOLE);
    if (has_moved)
        read_profiles(READING_WHOLE);
    if (has_moved && (has_lost_counts || !journal_is_open()))
        write_reports(has_lost_counts);
    pthread_mutex_unlock(&save_lock);
}

void profiles_save(bool waits)
{
    if (!profiles)
        return;
    uint64_t deadline = monotonic_now() + (waits ? END_LIMIT : 0);
    pthread_mutex_lock(&save_lock);
    is_saving = true;
    read_profiles(READING_FINAL);
    while (some_need_reading(READING_FINAL) && monotonic_now() < deadline) {
        usleep(POLL_MICROSECONDS);
        read_profiles(READING_FINAL);
    }
    write_reports(true);
    is_saving = false;
    pthread_mutex_unlock(&save_lock);
}
