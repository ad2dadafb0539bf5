#include "inject/hang/checked_launch.h"

#include "base/threads.h"
#include "base/util.h"
#include "inject/hang/monitor.h"
#include "inject/kernel/listing_queue.h"
#include "inject/output/journal.h"
#include "inject/process/counts.h"
#include "inject/process/deep_time.h"
#include "inject/process/log.h"
#include "inject/process/manifest.h"
#include "inject/process/origins.h"

#include <inttypes.h>
#include <stdlib.h>

#define PROGRESS_INTERVAL (30 * SECOND)
#define TOO_LONG "it sent too much to be checked in depth; --thorough has no such limit"

enum {
    MOST_DEEP_BYTES = 512 << 20,
};

struct checked_launch {
    struct event_sink sink;
    struct watched_launch watched;
    struct depth depth;

    /* The collector's. */
    struct output *output;         /* NULL while there is none */
    struct event_sink *next;       /* leads to it */
    struct running_launch running; /* of a launch that has no hang monitor */
    uint64_t deep_warps_left;
    bool has_lost_events;
};

static void count_end(const struct checked_launch *launch)
{
    const struct kernel *kernel = launch->watched.kernel;
    enum launch_count deep = launch->depth.is_sampled ? COUNT_SAMPLED : COUNT_WHOLE;
    counts_add(&kernel->info, kernel->is_light ? COUNT_LIGHT : deep, 1);
    if (launch->depth.is_first_of_shape)
        counts_add(&kernel->info, COUNT_DEEP_SHAPES, 1);
}

/* For a launch that has no output to say so. */
static void write_incomplete(const struct checked_launch *launch, const char *reason)
{
    manifest_write(&(struct manifest_entry){
        .launch = &launch->watched.info,
        .device = launch->watched.kernel->device.ordinal,
        .device_uuid = launch->watched.kernel->device.uuid,
        .was_queued = !launch->watched.has_begun,
        .incomplete = reason,
    });
    if (!launch->watched.has_begun)
        return;
    struct launch_words words = origins_describe(&launch->watched.info);
    log_warning("launch %" PRIu64 " (%s%s) is incomplete: %s", launch->watched.info.launch_id,
                words.kernel, words.origin, reason);
}

static bool open_output(struct checked_launch *launch, struct watchdog *watchdog)
{
    kernel_listing_prefetch(launch->watched.kernel);
    launch->output = output_new(launch->watched.kernel, &launch->watched.info);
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

static struct running_launch *open_running(struct watched_launch *watched)
{
    struct checked_launch *launch =
        (struct checked_launch *)((char *)watched - offsetof(struct checked_launch, watched));
    open_light_output(launch);
    if (!launch->next)
        return NULL;
    launch->running = (struct running_launch){launch->output, .began = watched->began};
    return watched->kernel->is_light ? &launch->running : hang_monitor_launch(launch->next);
}

static void cut_off(struct checked_launch *launch)
{
    stalls_lose_sight(&launch->watched);
    launch->next->end(launch->next, (struct stop){STOP_LOST_EVENTS, TOO_LONG});
    launch->next = NULL;
    launch->has_lost_events = true;
}

static bool take_deep(struct checked_launch *launch, const struct delivery *delivery,
                      struct chunk_returns *returns)
{
    launch->deep_warps_left -= delivery->warp_ended;
    if (launch->watched.is_followed != (launch->deep_warps_left > 0))
        stalls_set_followed(&launch->watched, launch->deep_warps_left > 0);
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
    if (!launch->watched.has_begun) {
        stalls_set_followed(&launch->watched, is_thorough);
        stalls_begin(&launch->watched,
                     launch->watched.kernel->is_light || launch->depth.is_sampled);
    }
    if (delivery->word_count > 0)
        open_light_output(launch);
    if (!launch->next)
        return false;
    if (is_thorough)
        return launch->next->take(launch->next, delivery, returns);
    if (launch->deep_warps_left > 0 &&
        range_has(launch->depth.ctas, delivery->warp / launch_warps_per_cta(&launch->watched.info)))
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
    if (!launch->watched.kernel->is_light && launch->next)
        return launch->next->measure(launch->next, events, word_count, warp_may_run);
    return warp_may_run ? 0
                        : wire_meter_measure(&launch->watched.kernel->twin->meter, events,
                                             word_count, UINT64_MAX, &(uint64_t){0});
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
    struct kernel *kernel = launch->watched.kernel;
    /* Once for each kernel, the analysis gets to say what its probes do not test. */
    if (stop.kind == STOP_NONE && kernel->is_light &&
        session_config()->checks & BIT(RUN_CHECK_NAN) &&
        !atomic_exchange(&kernel->counts->was_analysed, true))
        open_light_output(launch);
    stalls_remove(&launch->watched, stop.kind == STOP_NONE);
    if (launch->next)
        output_files(launch->output)->has_begun = launch->watched.has_begun;
    if (launch->next)
        launch->next->end(launch->next, stop);
    else if (stop.kind != STOP_NONE)
        write_incomplete(launch, stop.reason);

    if (stop.kind == STOP_NONE && !launch->has_lost_events)
        count_end(launch);
    kernel_release(kernel);
    free(launch);
}

static void discard(struct event_sink *sink)
{
    struct checked_launch *launch = (struct checked_launch *)sink;
    if (launch->next)
        launch->next->discard(launch->next);
    counts_add(launch->watched.info.kernel, COUNT_STARTED, -1);
    stalls_remove(&launch->watched, false);
    kernel_release(launch->watched.kernel);
    free(launch);
}

struct event_sink *checked_launch_new(const struct watched_launch *watched,
                                      const struct depth *depth)
{
    struct checked_launch *launch = malloc(sizeof *launch);
    if (!launch)
        return NULL;
    uint64_t deep_ctas = depth->is_deep ? depth->ctas.last - depth->ctas.first + 1 : 0;
    *launch = (struct checked_launch){
        .sink = {take, measure, flush, end, discard},
        .watched = *watched,
        .depth = *depth,
        .deep_warps_left = deep_ctas * launch_warps_per_cta(&watched->info),
    };
    launch->watched.open = open_running;
    if (!watched->kernel->is_light && !open_output(launch, watched->watchdog)) {
        free(launch);
        return NULL;
    }
    kernel_hold(watched->kernel);
    counts_add(watched->info.kernel, COUNT_STARTED, 1);
    stalls_add(&launch->watched);
    return &launch->sink;
}

void checked_launches_secure(void)
{
    if (!session_config()->checks)
        return;
    counts_save();
    journal_commit();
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

static void each_tick(void)
{
    static uint64_t next_progress;
    uint64_t now = monotonic_now();
    checked_launches_secure();
    if (now < next_progress)
        return;
    if (next_progress > 0)
        show_progress();
    next_progress = now + PROGRESS_INTERVAL;
}

void checked_launches_start(void)
{
    counts_start();
    stalls_start(each_tick);
}
