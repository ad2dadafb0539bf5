#include "inject/hang/monitor.h"

#include "analysis/hang/warp_paths.h"
#include "base/threads.h"
#include "inject/hang/streams.h"
#include "inject/hang/watchdog.h"
#include "inject/output/last_events.h"
#include "inject/output/launch_files.h"
#include "inject/process/session.h"

static const struct kernel *kernel_of(const struct watch *watch)
{
    return output_files(watch->output)->kernel;
}

static void begin(struct watch *watch)
{
    watch->began = monotonic_now();
    watch->filter.plan = &kernel_of(watch)->twin->code.plan;
    watch->filter.launch = &output_files(watch->output)->launch;
    watchdog_add(watch->watchdog, watch);
    if (session_config()->folds_loops)
        streams_begin_launch(watch->filter.launch->launch_id);
}

/* Most launches end before anyone asks, so the code is copied only then. */
static struct decoded *code_of(struct watch *watch)
{
    struct decoded *code = &watch->filter.code;
    const struct twin_code *twin = &kernel_of(watch)->twin->code;
    for (size_t i = 0; !code->arch && i < twin->function_count; i++)
        buffer_append(&code->words, twin->functions[i]->code, twin->functions[i]->code_size);
    code->arch = sass_arch_find(kernel_of(watch)->facts.sm_family);
    return code;
}

static bool fold(struct watch *watch, struct delivery *delivery)
{
    struct buffer *kept = &watch->watchdog->kept;
    kept->size = 0;
    code_of(watch);
    watch->filter.polled = watchdog_polled(watch->watchdog);
    bool has_advanced = loop_filter_add(&watch->filter, delivery->warp, delivery->events,
                                        delivery->word_count, kept);
    if (delivery->warp_ended)
        loop_filter_end_warp(&watch->filter, delivery->warp, kept);

    if (kept->failed) {
        buffer_free(kept);
        return true;
    }
    delivery->events = (const uint32_t *)kept->data;
    delivery->word_count = kept->size / sizeof(uint32_t);
    return has_advanced;
}

/* The last events are all that the flight recorder writes, and what a hang's trace is cut to. */
static void keep_last_events(struct watch *watch, struct delivery *delivery)
{
    const struct config *config = session_config();
    if (config->keeps_last_records || config->analyses & BIT(ANALYSIS_DEADLOCK))
        last_events_add(&watch->last_events, delivery);
    if (config->keeps_last_records)
        delivery->word_count = 0;
}

void watch_filter(struct watch *watch, struct delivery *delivery)
{
    if (watch->began == 0)
        begin(watch);
    if (delivery->word_count == 0 && !delivery->warp_ended)
        return;
    if (delivery->warp_ended && watch->parked.count > 0)
        id_map_remove(&watch->parked, delivery->warp);

    /* A sweep can catch a warp between two chunks. */
    watch->holds_chunks |= !delivery->warp_ended;
    watch->watchdog->has_heard = true;
    if (!session_config()->folds_loops || fold(watch, delivery) || delivery->warp_ended)
        watch->watchdog->has_advanced = true;
    keep_last_events(watch, delivery);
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
size_t watch_settled_words(const struct watch *watch, const uint32_t *events, size_t word_count)
{
    const struct wire_plan *plan = &kernel_of(watch)->twin->code.plan;
    const struct wire_site *site = find_last_site(plan, events, word_count);
    for (uint32_t i = 0; site && i < site->step_count; i++) {
        if (plan->steps[site->first_step + i].flags & WIRE_AFTER)
            return word_count - site->event_words;
    }
    return word_count;
}

static bool ends_in_dependency_wait(struct watch *watch, const struct delivery *delivery)
{
    const struct wire_plan *plan = &kernel_of(watch)->twin->code.plan;
    const struct wire_site *site = find_last_site(plan, delivery->events, delivery->word_count);
    if (!site || site->step_count == 0)
        return false;
    const struct wire_step *last = &plan->steps[site->first_step + site->step_count - 1];
    return decoded_at(code_of(watch), last->opcode_id)->op == OP_ACQBULK;
}

void watch_note_sweep(struct watch *watch, const struct delivery *delivery)
{
    watch->holds_chunks = true;
    if (ends_in_dependency_wait(watch, delivery))
        id_map_put(&watch->parked, delivery->warp, watch);
    else if (delivery->word_count > 0)
        id_map_remove(&watch->parked, delivery->warp);
}

static struct delivery delivery_of(uint32_t warp, const struct buffer *events)
{
    return (struct delivery){
        .warp = warp,
        .events = (const uint32_t *)events->data,
        .word_count = events->size / sizeof(uint32_t),
    };
}

static void end_folding(struct watch *watch)
{
    struct buffer warps = {0}, held = {0};
    warp_paths_list(&watch->filter.warps, &warps);
    for (size_t i = 0; i < warps.size / sizeof(uint32_t); i++) {
        uint32_t warp = ((const uint32_t *)warps.data)[i];
        held.size = 0;
        loop_filter_end_warp(&watch->filter, warp, &held);
        struct delivery rest = delivery_of(warp, &held);
        keep_last_events(watch, &rest);
        output_add(watch->output, warp, rest.events, rest.word_count);
    }
    loop_filter_free(&watch->filter);
    buffer_free(&warps);
    buffer_free(&held);
}

static void write_last_events(struct watch *watch)
{
    struct buffer warps = {0}, events = {0};
    warp_paths_list(&watch->last_events, &warps);
    for (size_t i = 0; i < warps.size / sizeof(uint32_t); i++) {
        uint32_t warp = ((const uint32_t *)warps.data)[i];
        last_events_copy(&watch->last_events, warp, &events);
        struct delivery last = delivery_of(warp, &events);
        output_add(watch->output, warp, last.events, last.word_count);
    }
    buffer_free(&warps);
    buffer_free(&events);
}

void watch_end(struct watch *watch, bool is_incomplete)
{
    struct launch_files *files = output_files(watch->output);
    bool is_recorder = session_config()->keeps_last_records;
    if (is_recorder && is_incomplete && watch->last_events.count > 0)
        write_last_events(watch);
    else if (is_recorder)
        launch_files_omit_traces(files);
    end_folding(watch);
    files->folded = watch->filter.folded;
    files->last_events = watch->last_events;
    files->has_begun = watch->began != 0;
    id_map_free(&watch->parked);
    watchdog_remove(watch->watchdog, watch);
    if (is_incomplete && !files->has_begun)
        watchdog_add_queued(watch->watchdog, files);
    if (session_config()->folds_loops)
        streams_end_launch(files->launch.launch_id);
}
