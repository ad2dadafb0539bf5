#include "inject/hang/monitor.h"

#include "analysis/hang/loop_filter.h"
#include "analysis/hang/warp_paths.h"
#include "base/threads.h"
#include "inject/hang/streams.h"
#include "inject/output/last_events.h"
#include "inject/process/session.h"

#include <stdlib.h>

/* It holds no memory of its own until the launch begins. */
struct hang_monitor {
    struct event_sink sink;
    struct event_sink *next;
    struct launch_files *files;
    struct trace_launch info; /* a copy, since a worker gives the files' one its listed kernel */
    struct watchdog *watchdog;
    struct running_launch launch;
    struct loop_filter filter;
    struct id_map last_events; /* see last_events.h */
};

static const struct wire_plan *plan_of(const struct hang_monitor *monitor)
{
    return &monitor->files->kernel->twin->code.plan;
}

static void begin(struct hang_monitor *monitor)
{
    monitor->launch.began = monotonic_now();
    monitor->filter.plan = plan_of(monitor);
    monitor->filter.launch = &monitor->info;
    watchdog_add(monitor->watchdog, &monitor->launch);
    if (session_config()->folds_loops)
        streams_begin_launch(monitor->filter.launch->launch_id);
}

/* Most launches end before anyone asks, so the code is copied only then. */
static struct decoded *code_of(struct hang_monitor *monitor)
{
    struct decoded *code = &monitor->filter.code;
    const struct twin_code *twin = &monitor->files->kernel->twin->code;
    for (size_t i = 0; !code->arch && i < twin->function_count; i++)
        decoded_append(code, twin->functions[i]->code, twin->functions[i]->code_size);
    code->arch = sass_arch_find(monitor->files->kernel->info.sm_family);
    return code;
}

static bool fold(struct hang_monitor *monitor, struct delivery *delivery)
{
    struct event_words *kept = &monitor->watchdog->kept;
    kept->count = 0;
    code_of(monitor);
    monitor->filter.polled = watchdog_polled(monitor->watchdog);
    monitor->filter.traits = monitor->watchdog->traits;
    bool has_advanced = loop_filter_add(&monitor->filter, delivery->warp, delivery->events,
                                        delivery->word_count, kept);
    monitor->watchdog->traits = monitor->filter.traits | (delivery->warp_ended ? LOOP_WORKS : 0);
    if (delivery->warp_ended)
        loop_filter_end_warp(&monitor->filter, delivery->warp, kept);

    if (kept->failed) {
        array_free(kept);
        return true;
    }
    delivery->events = kept->items;
    delivery->word_count = kept->count;
    return has_advanced;
}

/* The last events are all that the flight recorder writes, and what a hang's trace is cut to. */
static void keep_last_events(struct hang_monitor *monitor, struct delivery *delivery)
{
    const struct config *config = session_config();
    if (config->keeps_last_records || config->analyses & BIT(ANALYSIS_DEADLOCK))
        last_events_add(&monitor->last_events, delivery);
    if (config->keeps_last_records)
        delivery->word_count = 0;
}

/* NULL if there is no event. */
static const struct wire_site *find_last_site(const struct wire_plan *plan, const uint32_t *events,
                                              size_t word_count)
{
    const struct wire_site *site = NULL;
    for (size_t at = 0; at < word_count; at += site->event_words)
        site = &plan->sites[events[at] - 1];
    return site;
}

/* A warp can lose its GPU to another process between the halves of a probe. Only its next event
   shows that the values after the instruction have come. */
static size_t measure(struct event_sink *sink, const uint32_t *events, size_t word_count,
                      bool warp_may_run)
{
    const struct hang_monitor *monitor = (struct hang_monitor *)sink;
    word_count = monitor->next->measure(monitor->next, events, word_count, warp_may_run);
    const struct wire_plan *plan = plan_of(monitor);
    const struct wire_site *site = warp_may_run ? find_last_site(plan, events, word_count) : NULL;
    for (uint32_t i = 0; site && i < site->step_count; i++) {
        if (plan->steps[site->first_step + i].flags & WIRE_AFTER)
            return word_count - site->event_words;
    }
    return word_count;
}

static bool ends_in_dependency_wait(struct hang_monitor *monitor, const struct delivery *delivery)
{
    const struct wire_plan *plan = plan_of(monitor);
    const struct wire_site *site = find_last_site(plan, delivery->events, delivery->word_count);
    if (!site || site->step_count == 0)
        return false;
    const struct wire_step *last = &plan->steps[site->first_step + site->step_count - 1];
    return decoded_at(code_of(monitor), last->opcode_id)->op == OP_ACQBULK;
}

static void note_open_chunk(struct hang_monitor *monitor, const struct delivery *delivery)
{
    if (ends_in_dependency_wait(monitor, delivery))
        id_map_put(&monitor->launch.parked, delivery->warp, monitor);
    else if (delivery->word_count > 0)
        id_map_remove(&monitor->launch.parked, delivery->warp);
}

/* Leaves in the delivery the events that are to be written now. They last until the next call. */
static void select_events(struct hang_monitor *monitor, struct delivery *delivery)
{
    if (monitor->launch.began == 0)
        begin(monitor);
    /* A warp can stay between two chunks for any time, so only its end takes this back. The sweep
       ahead of each check then hears of the other warps. */
    monitor->launch.has_warps = !delivery->warp_ended;
    if (delivery->word_count == 0 && !delivery->warp_ended)
        return;
    if (delivery->warp_ended && monitor->launch.parked.count > 0)
        id_map_remove(&monitor->launch.parked, delivery->warp);

    monitor->watchdog->has_heard = true;
    if (!session_config()->folds_loops || fold(monitor, delivery) || delivery->warp_ended)
        monitor->watchdog->has_advanced = true;
    keep_last_events(monitor, delivery);
}

static bool take(struct event_sink *sink, const struct delivery *delivery,
                 struct chunk_returns *returns)
{
    struct hang_monitor *monitor = (struct hang_monitor *)sink;
    struct delivery kept = *delivery;
    if (delivery->is_open)
        note_open_chunk(monitor, delivery);
    select_events(monitor, &kept);
    return kept.word_count > 0 &&
           monitor->next->take(monitor->next, &kept,
                               kept.events == delivery->events ? returns : NULL);
}

static void flush(struct event_sink *sink)
{
    struct event_sink *next = ((struct hang_monitor *)sink)->next;
    next->flush(next);
}

static struct delivery delivery_of(uint32_t warp, const struct event_words *events)
{
    return (struct delivery){.warp = warp, .events = events->items, .word_count = events->count};
}

static void end_folding(struct hang_monitor *monitor)
{
    struct warp_list warps = {0};
    struct event_words held = {0};
    warp_paths_list(&monitor->filter.warps, &warps);
    for (size_t i = 0; i < warps.count; i++) {
        uint32_t warp = warps.items[i];
        held.count = 0;
        loop_filter_end_warp(&monitor->filter, warp, &held);
        struct delivery rest = delivery_of(warp, &held);
        keep_last_events(monitor, &rest);
        monitor->next->take(monitor->next, &rest, NULL);
    }
    loop_filter_free(&monitor->filter);
    array_free(&warps);
    array_free(&held);
}

static void write_last_events(struct hang_monitor *monitor)
{
    struct warp_list warps = {0};
    struct event_words events = {0};
    warp_paths_list(&monitor->last_events, &warps);
    for (size_t i = 0; i < warps.count; i++) {
        uint32_t warp = warps.items[i];
        last_events_copy(&monitor->last_events, warp, &events);
        struct delivery last = delivery_of(warp, &events);
        monitor->next->take(monitor->next, &last, NULL);
    }
    array_free(&warps);
    array_free(&events);
}

static void end(struct event_sink *sink, struct stop stop)
{
    struct hang_monitor *monitor = (struct hang_monitor *)sink;
    bool is_incomplete = stop.kind != STOP_NONE;
    struct launch_files *files = monitor->files;
    bool is_recorder = session_config()->keeps_last_records;
    if (is_recorder && is_incomplete && monitor->last_events.count > 0)
        write_last_events(monitor);
    else if (is_recorder)
        launch_files_omit_traces(files);
    end_folding(monitor);
    files->folded = monitor->filter.folded;
    files->last_events = monitor->last_events;
    files->has_begun |= monitor->launch.began != 0;
    id_map_free(&monitor->launch.parked);
    watchdog_remove(monitor->watchdog, &monitor->launch);
    if (is_incomplete && !files->has_begun)
        watchdog_add_queued(monitor->watchdog, files);
    if (session_config()->folds_loops)
        streams_end_launch(files->launch.launch_id);
    monitor->next->end(monitor->next, stop);
    free(monitor);
}

static void discard(struct event_sink *sink)
{
    struct event_sink *next = ((struct hang_monitor *)sink)->next;
    next->discard(next);
    free(sink);
}

struct event_sink *hang_monitor_new(struct watchdog *watchdog, struct output *output)
{
    struct event_sink *next = output_sink(output);
    struct hang_monitor *monitor = malloc(sizeof *monitor);
    if (!monitor) {
        next->discard(next);
        return NULL;
    }
    *monitor = (struct hang_monitor){
        .sink = {take, measure, flush, end, discard},
        .next = next,
        .files = output_files(output),
        .info = output_files(output)->launch,
        .watchdog = watchdog,
        .launch.output = output,
    };
    return &monitor->sink;
}

struct running_launch *hang_monitor_launch(struct event_sink *sink)
{
    return &((struct hang_monitor *)sink)->launch;
}
