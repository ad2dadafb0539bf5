#include "inject/watch.h"

#include "inject/launch_files.h"
#include "inject/session.h"
#include "inject/threads.h"
#include "inject/watchdog.h"

#include <stdlib.h>

enum {
    /* The flight recorder keeps at least this much of each warp's events. */
    RECORDED_BYTES = 8 << 10,
};

struct last_events {
    struct buffer older;
    struct buffer newer;
};

static const struct kernel *kernel_of(const struct watch *watch)
{
    return output_files(watch->output)->kernel;
}

static void begin(struct watch *watch)
{
    watch->began = monotonic_now();
    watch->folder.plan = &kernel_of(watch)->twin->code.plan;
    watch->folder.launch = &output_files(watch->output)->launch;
    watchdog_add(watch->watchdog, watch);
}

/* Most launches end before anyone asks, so the code is copied only then. */
static struct decoded *code_of(struct watch *watch)
{
    struct decoded *code = &watch->folder.code;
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
    bool has_advanced =
        folder_add(&watch->folder, delivery->warp, delivery->events, delivery->word_count, kept);
    if (delivery->warp_ended)
        folder_end_warp(&watch->folder, delivery->warp, kept);

    if (kept->failed) {
        buffer_free(kept);
        return true;
    }
    delivery->events = (const uint32_t *)kept->data;
    delivery->word_count = kept->size / sizeof(uint32_t);
    return has_advanced;
}

static void last_events_free(struct last_events *last)
{
    if (!last)
        return;
    buffer_free(&last->older);
    buffer_free(&last->newer);
    free(last);
}

static void record(struct watch *watch, const struct delivery *delivery)
{
    if (delivery->warp_ended) {
        last_events_free(id_map_remove(&watch->last_events, delivery->warp));
        return;
    }
    struct last_events *last = id_map_get(&watch->last_events, delivery->warp);
    if (!last && (last = calloc(1, sizeof *last)) &&
        !id_map_put(&watch->last_events, delivery->warp, last)) {
        free(last);
        return;
    }
    if (!last || delivery->word_count == 0)
        return;
    if (last->newer.size >= RECORDED_BYTES) {
        struct buffer emptied = last->older;
        emptied.size = 0;
        *last = (struct last_events){last->newer, emptied};
    }
    buffer_append(&last->newer, delivery->events, delivery->word_count * sizeof(uint32_t));
}

void watch_filter(struct watch *watch, struct delivery *delivery)
{
    const struct config *config = session_config();
    if (watch->began == 0)
        begin(watch);
    if (delivery->word_count == 0 && !delivery->warp_ended)
        return;
    if (delivery->warp_ended && watch->parked.count > 0)
        id_map_remove(&watch->parked, delivery->warp);

    watch->watchdog->has_heard = true;
    if (!config->folds_loops || fold(watch, delivery) || delivery->warp_ended)
        watch->watchdog->has_advanced = true;
    if (config->keeps_last_records) {
        record(watch, delivery);
        delivery->word_count = 0;
    }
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

static void write_events(struct watch *watch, uint64_t warp, const struct buffer *events)
{
    output_add(watch->output, (uint32_t)warp, (const uint32_t *)events->data,
               events->size / sizeof(uint32_t));
}

static void end_folding(struct watch *watch)
{
    struct id_map *warps = &watch->folder.warps;
    for (size_t i = 0; warps->count > 0; i = (i + 1) % warps->capacity) {
        struct buffer held = {0};
        uint64_t warp = warps->slots[i].key;
        if (!warps->slots[i].value)
            continue;
        folder_end_warp(&watch->folder, (uint32_t)warp, &held);
        write_events(watch, warp, &held);
        buffer_free(&held);
    }
    folder_free(&watch->folder);
}

static void end_recording(struct watch *watch, bool is_incomplete)
{
    struct id_map *warps = &watch->last_events;
    if (!is_incomplete || warps->count == 0)
        launch_files_omit_traces(output_files(watch->output));
    for (size_t i = 0; i < warps->capacity; i++) {
        struct last_events *last = warps->slots[i].value;
        if (last && is_incomplete) {
            write_events(watch, warps->slots[i].key, &last->older);
            write_events(watch, warps->slots[i].key, &last->newer);
        }
        last_events_free(last);
    }
    id_map_free(warps);
}

void watch_end(struct watch *watch, bool is_incomplete)
{
    if (session_config()->keeps_last_records)
        end_recording(watch, is_incomplete);
    end_folding(watch);
    output_files(watch->output)->folded = watch->folder.folded;
    output_files(watch->output)->has_begun = watch->began != 0;
    id_map_free(&watch->parked);
    watchdog_remove(watch->watchdog, watch);
}
