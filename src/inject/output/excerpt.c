#include "inject/output/excerpt.h"

#include "analysis/hang/warp_paths.h"
#include "base/threads.h"
#include "inject/output/last_events.h"
#include "inject/process/session.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    /* Over all warps. More would only delay the end of the process. */
    MOST_EVENTS = 100000,
    BATCH_BYTES = 64 << 10,
};

struct excerpter {
    const struct id_map *last_events;
    struct trace_file *file;
    uint64_t size_limit;
    struct warp_list warps;    /* their numbers, in order */
    struct event_words events; /* of one of them */
    struct buffer runs;
    struct wire_batch batch;
    struct trace_piece *piece;
};

static const uint32_t *next_event(const struct wire_plan *plan, const uint32_t *event)
{
    return event + plan->sites[*event - 1].event_words;
}

/* An instruction whose guard is false leaves an event, but no record. */
static bool has_records(const struct wire_plan *plan, const uint32_t *event)
{
    uint64_t count = 0;
    wire_measure(plan, event, plan->sites[*event - 1].event_words, 1, &count);
    return count > 0;
}

/* Returns how many events with records it has added. */
static size_t add_run(struct excerpter *x, uint32_t warp, size_t event_limit)
{
    const struct wire_plan *plan = x->file->plan;
    last_events_copy(x->last_events, warp, &x->events);
    if (x->events.count == 0)
        return 0;
    const uint32_t *first = x->events.items;
    uint64_t unused = 0;
    const uint32_t *end = first + wire_measure(plan, first, x->events.count, UINT64_MAX, &unused);
    size_t count = 0;
    for (const uint32_t *event = first; event < end; event = next_event(plan, event))
        count += has_records(plan, event);
    for (; count > event_limit; first = next_event(plan, first))
        count -= has_records(plan, first);

    struct wire_run run = {warp, (uint32_t)(end - first)};
    wire_measure(plan, first, run.event_words, UINT64_MAX, &x->batch.record_count);
    buffer_append(&x->runs, &run, sizeof run);
    buffer_append(&x->runs, first, run.event_words * sizeof *first);
    return count;
}

static bool write_runs(struct excerpter *x)
{
    struct error err;
    struct wire_batch *batch = &x->batch;
    batch->words = (const uint32_t *)x->runs.data;
    batch->word_count = x->runs.size / sizeof *batch->words;
    bool fits = batch->record_count == 0 ||
                (!x->runs.failed && trace_writer_encode(x->file->writer, batch, x->piece, &err) &&
                 trace_writer_append(x->file->writer, x->piece, &err) == APPEND_DONE);
    batch->first_index += batch->record_count;
    batch->record_count = x->runs.size = 0;
    return fits;
}

/* Returns whether every warp fitted. Lowers `event_limit` to the most that any warp has. */
static bool write_anew(struct excerpter *x, uint64_t *event_limit)
{
    if (!trace_file_restart(x->file, x->size_limit))
        return false;
    x->batch = (struct wire_batch){.timestamp = epoch_now()};
    uint64_t most = 0;
    bool fits = true;
    for (size_t i = 0; fits && i < x->warps.count; i++) {
        most = max_u64(most, add_run(x, x->warps.items[i], *event_limit));
        fits = x->runs.size < BATCH_BYTES || write_runs(x);
    }
    *event_limit = most;
    return fits && write_runs(x);
}

static struct excerpt shorten(struct launch_files *files, struct trace_file *file,
                              uint64_t size_limit)
{
    struct excerpt excerpt = {
        .file = file->name,
        .whole_bytes = trace_writer_size(file->writer),
        .last_steps = divide_up(MOST_EVENTS, max_u64(files->last_events.count, 1)),
    };
    struct excerpter x = {&files->last_events, file, size_limit, .piece = trace_piece_new()};
    if (!x.piece)
        return (struct excerpt){0};
    warp_paths_list(&files->last_events, &x.warps);
    while (!(excerpt.has_every_warp = write_anew(&x, &excerpt.last_steps)) &&
           excerpt.last_steps > 1)
        excerpt.last_steps -= excerpt.last_steps / 2;
    trace_piece_free(x.piece);
    array_free(&x.warps);
    array_free(&x.events);
    buffer_free(&x.runs);
    return excerpt;
}

static uint64_t size_of(const struct trace_file *file)
{
    return file->writer ? trace_writer_size(file->writer) : 0;
}

static void fit(struct launch_files *files, enum trace_role role, uint64_t size_limit,
                const char *verdict)
{
    struct trace_file *file = &files->traces[role];
    if (size_of(file) <= size_limit)
        return;
    files->excerpts[role] = shorten(files, file, size_limit);
    char why[160];
    snprintf(why, sizeof why, "%s, and " REASON_EXCERPT, verdict);
    if (files->excerpts[role].file)
        trace_file_stop(file, why);
}

/* A quarter of the limit is left for the explanation, the log and the cubin. The native trace is
   served first: it is far smaller, and the other can be made from it. */
void excerpt_large_traces(struct launch_files *files, const char *verdict)
{
    uint64_t limit = session_config()->hang_limit;
    if (limit == 0)
        return;
    uint64_t room = limit / 4 * 3 - min_u64(files->status_bytes, limit / 2);
    uint64_t chosen = min_u64(size_of(&files->traces[TRACE_CHOSEN]), room / 3);
    fit(files, TRACE_BESIDE, room - chosen, verdict);
    fit(files, TRACE_CHOSEN, room - min_u64(size_of(&files->traces[TRACE_BESIDE]), room - chosen),
        verdict);
}
