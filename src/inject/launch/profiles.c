#include "inject/launch/profiles.h"

#include "base/threads.h"
#include "base/util.h"
#include "inject/launch/counter_memory.h"
#include "inject/launch/faults.h"
#include "inject/output/journal.h"
#include "inject/process/session.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define END_LIMIT MILLISECONDS(10000)

#define STILL_RUNNING "the kernel was still running"

enum {
    CACHE_LINE = 128,
    LINE_COUNTERS = CACHE_LINE / sizeof(uint64_t),
    WARPS_FOR_A_COPY = 64, /* as many as one SM holds */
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
    struct counter_memory memory;
    size_t copy_bytes;
    _Atomic uint32_t copies; /* the first so many are in use */
    _Atomic uint64_t launches;
    _Atomic uint64_t threads;

    /* Under the save lock. */
    struct profile_counts *counts;
    enum reading reading;
    uint32_t copies_asked; /* by the reading that is under way */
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

struct kernel_profile *profile_new(CUcontext context, struct kernel *kernel,
                                   const struct twin_code *code, struct error *err)
{
    struct kernel_profile *profile = calloc(1, sizeof *profile);
    struct profile_counts *counts = profile_counts_new(kernel);
    bool ok = (profile && counts) || fail_memory(err);
    if (ok) {
        profile->copies = 1;
        profile->copy_bytes = round_up(code->counter_count * sizeof(uint64_t), CACHE_LINE);
        profile->counts = counts;
    }
    if (!ok || !counter_memory_take(context, COUNTER_COPIES * profile->copy_bytes, &profile->memory,
                                    err)) {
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

/* Every wait reads and adds up all the copies that are in use, so small launches get few. */
struct counter_parameter profile_parameter(struct kernel_profile *profile, uint64_t warps)
{
    uint32_t copies = profile->copies;
    while (copies < COUNTER_COPIES && warps > (uint64_t)copies * WARPS_FOR_A_COPY) {
        if (atomic_compare_exchange_weak(&profile->copies, &copies, 2 * copies))
            copies *= 2;
    }
    return (struct counter_parameter){
        .counters = profile->memory.device,
        .copy_bytes = (uint32_t)profile->copy_bytes,
        .copy_mask = copies - 1,
    };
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

static const char *why_unread(CUresult result)
{
    if (result == CUDA_ERROR_CONTEXT_IS_DESTROYED)
        return "its context had ended before the counters could be read";
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        return "the counts of its last launches could not be read, since device memory is full";
    return stop_from_result(result).kind != STOP_NONE
               ? "the counts of its last launches could not be read, as happens "
                 "after a kernel faults"
               : "the driver would not copy the counts of its last launches";
}

/* A cache line at a time, which the compiler can turn into vector code. */
static void add_up_copies(const struct kernel_profile *profile, uint64_t *totals, size_t count)
{
    size_t stride = profile->copy_bytes / sizeof *totals;
    for (size_t first = 0; first < count; first += LINE_COUNTERS) {
        uint64_t sums[LINE_COUNTERS] = {0};
        const uint64_t *line = profile->memory.host + first;
        for (uint32_t copy = 0; copy < profile->copies_asked; copy++, line += stride) {
            for (size_t i = 0; i < LINE_COUNTERS; i++)
                sums[i] += line[i];
        }
        memcpy(totals + first, sums, min_u64(count - first, LINE_COUNTERS) * sizeof *sums);
    }
}

static void take_counts(struct kernel_profile *profile)
{
    struct profile_counts *counts = profile->counts;
    uint64_t *totals = counts->totals;
    add_up_copies(profile, totals, counts->kernel->twin->code.counter_count);

    uint64_t launches = profile->launches;
    bool was_whole = profile->reading == READING_WHOLE && launches == counts->launches_seen;
    counts->launches_counted = launches;
    if (totals[COUNTER_OF_ENDED_THREADS] < profile->threads)
        note_reading(profile, READING_SHORT, launches, STILL_RUNNING);
    else
        note_reading(profile, was_whole ? READING_FINAL : READING_WHOLE, launches, NULL);
}

static void finish_reading(struct kernel_profile *profile)
{
    CUresult result = counter_reading_result(&profile->memory);
    if (result == CUDA_SUCCESS)
        take_counts(profile);
    else if (result == CUDA_ERROR_NOT_READY)
        note_reading(profile, READING_SHORT, profile->launches, STILL_RUNNING);
    else
        give_up(profile, why_unread(result));
    journal_counts(profile->counts);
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
    counter_reading_begin();
    for (struct kernel_profile *profile = profiles; profile; profile = profile->next) {
        profile->copies_asked = needs_reading(profile, enough) ? profile->copies : 0;
        if (profile->copies_asked > 0)
            counter_reading_ask(&profile->memory, profile->copies_asked * profile->copy_bytes);
    }
    counter_reading_await();
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    for (struct kernel_profile *profile = profiles; profile; profile = profile->next) {
        if (profile->copies_asked > 0)
            finish_reading(profile);
    }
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
    if (has_moved && (has_lost_counts || !journal_commit()))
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
