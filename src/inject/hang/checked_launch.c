#include "inject/hang/checked_launch.h"

#include "base/threads.h"
#include "base/util.h"
#include "inject/hang/monitor.h"
#include "inject/hang/outside.h"
#include "inject/hang/termination.h"
#include "inject/kernel/listing_queue.h"
#include "inject/output/journal.h"
#include "inject/process/counts.h"
#include "inject/process/deep_time.h"
#include "inject/process/log.h"
#include "inject/process/manifest.h"
#include "inject/process/origins.h"

#include <inttypes.h>
#include <stdlib.h>

#define TICK MILLISECONDS(250)
#define LONGEST_CREDIT (2 * TICK) /* a longer gap means that the process was stopped */
#define STALL (10 * SECOND)
#define PROGRESS_INTERVAL (30 * SECOND)
#define TOO_LONG "it sent too much to be checked in depth; --thorough has no such limit"

enum {
    MOST_DEEP_BYTES = 512 << 20,
};

struct checked_launch {
    struct event_sink sink;
    struct kernel *kernel;
    struct trace_launch info;
    struct depth depth;

    /* The collector's. */
    struct output *output;   /* NULL while there is none */
    struct event_sink *next; /* leads to it */
    uint64_t deep_warps_left;
    bool has_lost_events;

    /* Under the lock. */
    struct checked_launch *older, *newer;
    bool has_begun;
    bool is_followed; /* by the watchdog */
    bool is_unseen;   /* see outside_count_unseen */
    uint64_t running_for;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct checked_launch *oldest, *newest;

static bool has_stalled(const struct checked_launch *launch)
{
    return launch->running_for >= STALL && session_config()->checks & BIT(RUN_CHECK_HANG);
}

/* These three need the lock. */
static void note_unseen(struct checked_launch *launch)
{
    outside_count_unseen(!launch->is_unseen);
    launch->is_unseen = true;
}

static void remove_launch(struct checked_launch *launch)
{
    *(launch->older ? &launch->older->newer : &oldest) = launch->newer;
    *(launch->newer ? &launch->newer->older : &newest) = launch->older;
    outside_count_unseen(-launch->is_unseen);
    kernel_release(launch->kernel);
    free(launch);
}

static void count_end(struct checked_launch *launch)
{
    const struct trace_kernel *kernel = launch->info.kernel;
    if (has_stalled(launch)) {
        manifest_write_stall(&launch->info, launch->running_for / SECOND, true);
        log_notice("Launch %" PRIu64 " has ended after all.", launch->info.launch_id);
    }
    if (!launch->has_lost_events) {
        enum launch_count deep = launch->depth.is_sampled ? COUNT_SAMPLED : COUNT_WHOLE;
        counts_add(kernel, launch->kernel->is_light ? COUNT_LIGHT : deep, 1);
        if (launch->depth.is_first_of_shape)
            counts_add(kernel, COUNT_DEEP_SHAPES, 1);
    }
    remove_launch(launch);
}

/* For a launch that has no output to say so. */
static void write_incomplete(const struct checked_launch *launch, const char *reason)
{
    manifest_write(&(struct manifest_entry){
        .launch = &launch->info,
        .device = launch->kernel->device.ordinal,
        .device_uuid = launch->kernel->device.uuid,
        .was_queued = !launch->has_begun,
        .incomplete = reason,
    });
    if (!launch->has_begun)
        return;
    struct launch_words words = origins_describe(&launch->info);
    log_warning("launch %" PRIu64 " (%s%s) is incomplete: %s", launch->info.launch_id, words.kernel,
                words.origin, reason);
}

static bool open_output(struct checked_launch *launch, struct watchdog *watchdog)
{
    kernel_listing_prefetch(launch->kernel);
    launch->output = output_new(launch->kernel, &launch->info);
    if (launch->output)
        launch->next =
            watchdog ? hang_monitor_new(watchdog, launch->output) : output_sink(launch->output);
    return launch->next != NULL;
}

static void open_light_output(struct checked_launch *launch)
{
    if (launch->next || launch->has_lost_events || open_output(launch, NULL))
        return;
    launch->has_lost_events = true;
    write_incomplete(launch, "memory ran out");
}

static void set_followed(struct checked_launch *launch, bool is_followed)
{
    pthread_mutex_lock(&lock);
    launch->is_followed = is_followed;
    pthread_mutex_unlock(&lock);
}

static void cut_off(struct checked_launch *launch)
{
    launch->next->end(launch->next, (struct stop){STOP_LOST_EVENTS, TOO_LONG});
    launch->next = NULL;
    launch->has_lost_events = true;
    pthread_mutex_lock(&lock);
    launch->is_followed = false;
    note_unseen(launch);
    pthread_mutex_unlock(&lock);
}

static bool take_deep(struct checked_launch *launch, const struct delivery *delivery,
                      struct chunk_returns *returns)
{
    launch->deep_warps_left -= delivery->warp_ended;
    if (launch->is_followed != (launch->deep_warps_left > 0))
        set_followed(launch, launch->deep_warps_left > 0);
    uint64_t start = monotonic_now();
    bool keeps_chunk = launch->next->take(launch->next, delivery, returns);
    deep_time_spend(monotonic_now() - start);
    if (output_event_bytes(launch->output) > MOST_DEEP_BYTES)
        cut_off(launch);
    return keeps_chunk;
}

static bool take(struct event_sink *sink, const struct delivery *delivery,
                 struct chunk_returns *returns)
{
    struct checked_launch *launch = (struct checked_launch *)sink;
    bool is_thorough = !config_has_light_twins(session_config());
    if (!launch->has_begun) {
        pthread_mutex_lock(&lock);
        launch->has_begun = true;
        launch->is_followed = is_thorough;
        if (launch->depth.is_sampled)
            note_unseen(launch);
        pthread_mutex_unlock(&lock);
    }
    if (delivery->word_count > 0)
        open_light_output(launch);
    if (!launch->next)
        return false;
    if (is_thorough)
        return launch->next->take(launch->next, delivery, returns);
    if (launch->deep_warps_left > 0 &&
        range_has(launch->depth.ctas, delivery->warp / launch_warps_per_cta(&launch->info)))
        return take_deep(launch, delivery, returns);

    /* The watchdog would take a warp that sends only NaNs for a silent one. */
    struct event_sink *output = output_sink(launch->output);
    return delivery->word_count > 0 && output->take(output, delivery, returns);
}

/* A light launch's events can wait until its warps hand them back, or have stopped. */
static size_t measure(struct event_sink *sink, const uint32_t *events, size_t word_count,
                      bool warp_may_run)
{
    struct checked_launch *launch = (struct checked_launch *)sink;
    if (!launch->kernel->is_light && launch->next)
        return launch->next->measure(launch->next, events, word_count, warp_may_run);
    return warp_may_run ? 0
                        : wire_meter_measure(&launch->kernel->twin->meter, events, word_count,
                                             UINT64_MAX, &(uint64_t){0});
}

static void flush(struct event_sink *sink)
{
    struct event_sink *next = ((struct checked_launch *)sink)->next;
    if (next)
        next->flush(next);
}

static void end(struct event_sink *sink, struct stop stop)
{
    struct checked_launch *launch = (struct checked_launch *)sink;
    struct kernel *kernel = launch->kernel;
    /* Once for each kernel, the analysis gets to say what its probes do not test. */
    if (stop.kind == STOP_NONE && kernel->is_light &&
        session_config()->checks & BIT(RUN_CHECK_NAN) &&
        !atomic_exchange(&kernel->counts->was_analysed, true))
        open_light_output(launch);
    if (launch->next)
        output_files(launch->output)->has_begun = launch->has_begun;
    if (launch->next)
        launch->next->end(launch->next, stop);
    else if (stop.kind != STOP_NONE)
        write_incomplete(launch, stop.reason);

    pthread_mutex_lock(&lock);
    if (stop.kind == STOP_NONE)
        count_end(launch);
    else
        remove_launch(launch);
    pthread_mutex_unlock(&lock);
}

static void discard(struct event_sink *sink)
{
    struct checked_launch *launch = (struct checked_launch *)sink;
    if (launch->next)
        launch->next->discard(launch->next);
    counts_add(launch->info.kernel, COUNT_STARTED, -1);
    pthread_mutex_lock(&lock);
    remove_launch(launch);
    pthread_mutex_unlock(&lock);
}

struct event_sink *checked_launch_new(struct watchdog *watchdog, struct kernel *kernel,
                                      const struct trace_launch *info, const struct depth *depth)
{
    struct checked_launch *launch = malloc(sizeof *launch);
    if (!launch)
        return NULL;
    *launch = (struct checked_launch){
        .sink = {take, measure, flush, end, discard},
        .kernel = kernel,
        .info = *info,
        .depth = *depth,
        .deep_warps_left =
            depth->is_deep ? (depth->ctas.last - depth->ctas.first + 1) * launch_warps_per_cta(info)
                           : 0,
    };
    if (!kernel->is_light && !open_output(launch, watchdog)) {
        free(launch);
        return NULL;
    }
    kernel_hold(kernel);
    counts_add(info->kernel, COUNT_STARTED, 1);
    pthread_mutex_lock(&lock);
    launch->older = newest;
    *(newest ? &newest->newer : &oldest) = launch;
    newest = launch;
    pthread_mutex_unlock(&lock);
    return &launch->sink;
}

void checked_launches_secure(void)
{
    if (!session_config()->checks)
        return;
    counts_save();
    journal_commit();
}

static void report_stall(const struct checked_launch *launch)
{
    manifest_write_stall(&launch->info, launch->running_for / SECOND, false);
    struct launch_words words = origins_describe(&launch->info);
    log_warning("launch %" PRIu64 " (%s%s) has not ended after %" PRIu64 " seconds, and may hang",
                launch->info.launch_id, words.kernel, words.origin, launch->running_for / SECOND);
}

static void check_timeout(const struct checked_launch *launch)
{
    static const struct stop timeout = {STOP_TIMEOUT, REASON_KERNEL_TIMEOUT};
    uint32_t limit = session_config()->kernel_timeout;
    if (!limit || launch->running_for / SECOND < limit || termination_cause())
        return;
    log_notice("Kernel timeout: running for %" PRIu64
               " seconds (limit: %u seconds); sending SIGTERM.",
               launch->running_for / SECOND, limit);
    termination_begin(&timeout);
}

static bool is_timed(const struct checked_launch *launch)
{
    return launch->has_begun && !launch->is_followed && !launch->kernel->twin->code.cancels_blocks;
}

static void time_launches(uint64_t elapsed)
{
    pthread_mutex_lock(&lock);
    for (struct checked_launch *launch = oldest; launch; launch = launch->newer) {
        if (!is_timed(launch))
            continue;
        bool had_stalled = has_stalled(launch);
        launch->running_for += elapsed;
        if (has_stalled(launch) && !had_stalled)
            report_stall(launch);
        check_timeout(launch);
    }
    pthread_mutex_unlock(&lock);
}

static void show_progress(void)
{
    static uint64_t shown;
    uint64_t ended =
        counts_total(COUNT_LIGHT) + counts_total(COUNT_SAMPLED) + counts_total(COUNT_WHOLE);
    struct buffer line = {0};
    buffer_printf(&line, "cutracer: checked %" PRIu64 " launch%s so far\n", ended,
                  plural_es(ended));
    if (ended > shown && !line.failed)
        log_to_stderr(line.data, line.size);
    shown = ended;
    buffer_free(&line);
}

static void *watch(void *unused)
{
    (void)unused;
    pthread_detach(pthread_self());
    pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&own);
    for (uint64_t last = monotonic_now(), last_progress = last;;) {
        condition_wait_for(&never, &own, TICK);
        uint64_t now = monotonic_now();
        checked_launches_secure();
        time_launches(min_u64(now - last, LONGEST_CREDIT));
        last = now;
        if (now >= last_progress + PROGRESS_INTERVAL) {
            show_progress();
            last_progress = now;
        }
    }
    return NULL;
}

void checked_launches_start(void)
{
    pthread_t thread;
    struct error err;
    counts_start();
    if (!thread_start(&thread, "cutracer-watch", watch, NULL, &err))
        log_unchecked("launches are not timed: %s", err.message);
}
