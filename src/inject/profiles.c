#include "inject/profiles.h"

#include "analysis/kernel_code.h"
#include "analysis/profile.h"
#include "base/file.h"
#include "base/util.h"
#include "inject/kernel_text.h"
#include "inject/session.h"
#include "inject/threads.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WAIT_LIMIT MILLISECONDS(10000)

enum {
    CACHE_LINE = 128,
    POLL_MICROSECONDS = 1000,
};

struct kernel_profile {
    struct kernel_profile *next;
    struct kernel *kernel;
    CUcontext _Atomic context; /* NULL once it is gone */
    CUdeviceptr counters;
    size_t copy_bytes;
    _Atomic uint64_t launches;
    _Atomic uint64_t threads;

    uint64_t launches_read;
    const char *incomplete;
    bool is_unwritten;
    uint64_t totals[];
};

/* Profiles are only ever added, at the front. */
static struct kernel_profile *_Atomic profiles;
static pthread_mutex_t save_lock = PTHREAD_MUTEX_INITIALIZER;

static void save_at_exit(void)
{
    if (!session_is_forked())
        profiles_save(true);
}

/* Handlers run in reverse order, so this one comes ahead of those that shut the driver down. */
static void register_exit_handler(void)
{
    atexit(save_at_exit);
}

struct kernel_profile *profile_new(CUcontext context, struct kernel *kernel,
                                   const struct twin_code *code, struct error *err)
{
    size_t copy_bytes = round_up(code->counter_count * sizeof(uint64_t), CACHE_LINE);
    size_t size = COUNTER_COPIES * copy_bytes;
    CUdeviceptr counters = 0;
    if (!driver_allocate_zeroed(&counters, size, err))
        return NULL;
    struct kernel_profile *profile = NULL;
    if (counters >> 32 != (counters + size - 1) >> 32)
        error_set(err, "the driver put its counters across a 4 GiB boundary");
    else if (!(profile = calloc(1, sizeof *profile + copy_bytes)))
        error_set(err, "out of memory");
    if (!profile)
        return NULL;

    profile->kernel = kernel_hold(kernel);
    profile->context = context;
    profile->counters = counters;
    profile->copy_bytes = copy_bytes;
    while (!atomic_compare_exchange_weak(&profiles, &profile->next, profile))
        continue;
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
    profile->threads += threads;
    profile->launches++;
}

void profile_cancel(struct kernel_profile *profile, uint64_t threads)
{
    profile->launches--;
    profile->threads -= threads;
}

void profiles_forget_context(CUcontext context)
{
    for (struct kernel_profile *profile = profiles; profile; profile = profile->next) {
        if (profile->context == context)
            profile->context = NULL;
    }
}

static bool read_totals(struct kernel_profile *profile)
{
    size_t count = profile->copy_bytes / sizeof(uint64_t);
    uint64_t *copies = malloc(COUNTER_COPIES * profile->copy_bytes);
    bool ok =
        copies && driver_read(copies, profile->counters, COUNTER_COPIES * profile->copy_bytes);
    if (ok) {
        memset(profile->totals, 0, profile->copy_bytes);
        for (size_t i = 0; i < COUNTER_COPIES * count; i++)
            profile->totals[i % count] += copies[i];
    }
    free(copies);
    return ok;
}

/* Returns why the totals are short, or NULL. */
static const char *read_when_ended(struct kernel_profile *profile, uint64_t deadline)
{
    for (uint64_t threads = profile->threads; read_totals(profile); usleep(POLL_MICROSECONDS)) {
        /* The last warp's other additions may have been a moment behind that one. */
        if (profile->totals[COUNTER_OF_ENDED_THREADS] >= threads && read_totals(profile))
            return NULL;
        if (monotonic_now() >= deadline)
            return "the kernel was still running";
    }
    return "the counters could not be read, as happens after a kernel faults";
}

static void read_profile(struct kernel_profile *profile, uint64_t deadline)
{
    CUcontext context = profile->context;
    if (profile->launches == profile->launches_read && !(profile->incomplete && context))
        return;
    profile->launches_read = profile->launches;
    profile->is_unwritten = true;
    profile->incomplete = "its context had ended before the counters could be read";
    if (context && driver.cuCtxPushCurrent_v2(context) == CUDA_SUCCESS) {
        profile->incomplete = read_when_ended(profile, deadline);
        driver.cuCtxPopCurrent_v2(&context);
    }
}

static void add_counts(struct profile *report, const struct kernel_profile *profile)
{
    const struct twin_code *code = &profile->kernel->twin->code;
    const uint64_t *totals = profile->totals;
    for (size_t i = 0; i < code->stretch_count; i++) {
        const struct stretch_counters *stretch = &code->stretches[i];
        for (uint32_t id = stretch->first; id < stretch->end && id < report->row_count; id++) {
            struct profile_row *row = &report->rows[id];
            row->block = stretch->block;
            row->warps += totals[stretch->warps];
            row->threads += WARP_LANES * totals[stretch->threads] - totals[stretch->threads + 1];
        }
    }
    report->launches += profile->launches_read;
    if (profile->incomplete)
        report->incomplete = profile->incomplete;
}

static void name_rows(struct profile *report, const struct trace_kernel *text,
                      const struct kernel_code *code)
{
    for (uint32_t id = 0; id < report->row_count; id++) {
        const struct source_place *place = kernel_code_place(code, id);
        report->rows[id] = (struct profile_row){
            .opcode_id = id,
            .block = id,
            .sass = text->instructions[id].sass,
            .file = place ? place->file : NULL,
            .line = place ? place->line : 0,
        };
    }
}

/* A kernel's copies in other contexts and modules share its file. */
static bool write_report(struct kernel *kernel, struct error *err)
{
    const struct trace_kernel *text = kernel_text_get(kernel);
    struct profile report = {
        .mangled_name = kernel->facts.mangled_name,
        .unmangled_name = kernel->facts.unmangled_name,
    };
    if (!text || !(report.rows = calloc(text->instruction_count, sizeof *report.rows)))
        return fail_memory(err);
    report.row_count = text->instruction_count;
    struct kernel_code *code = kernel_code_new(kernel->image->cubin, report.mangled_name, err);
    name_rows(&report, text, code);
    for (struct kernel_profile *profile = profiles; profile; profile = profile->next) {
        if (profile->kernel->counts == kernel->counts && profile->launches_read > 0) {
            add_counts(&report, profile);
            profile->is_unwritten = false;
        }
    }

    char name[NAME_MAX + 1];
    struct output_path path = {0};
    struct buffer json = {0};
    kernel_file_name(kernel, "", "_profile.json", name);
    profile_write(&report, kernel->facts.checksum, &json);
    bool ok = json.failed ? fail_memory(err)
                          : session_path(name, &path, err) &&
                                file_replace(path.open, json.data, json.size, err);
    if (ok)
        log_info("Profile written to %s", path.shown);
    if (report.incomplete)
        log_warning("the profile of %.100s is incomplete: %s", report.unmangled_name,
                    report.incomplete);
    output_path_free(&path);
    buffer_free(&json);
    kernel_code_free(code);
    free(report.rows);
    return ok;
}

void profiles_save(bool waits)
{
    if (!profiles)
        return;
    uint64_t deadline = monotonic_now() + (waits ? WAIT_LIMIT : 0);
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    pthread_mutex_lock(&save_lock);
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    for (struct kernel_profile *profile = profiles; profile; profile = profile->next)
        read_profile(profile, deadline);
    driver.cuThreadExchangeStreamCaptureMode(&mode);

    for (struct kernel_profile *profile = profiles; profile; profile = profile->next) {
        struct error err;
        if (profile->is_unwritten && !write_report(profile->kernel, &err))
            log_warning("the profile of %.100s was not written: %s",
                        profile->kernel->facts.unmangled_name, err.message);
    }
    pthread_mutex_unlock(&save_lock);
}
