#include "inject/output/output.h"

#include "base/sequencer.h"
#include "base/util.h"
#include "base/workers.h"
#include "inject/output/diagnosis.h"
#include "inject/output/journal.h"
#include "inject/output/launch_writer.h"
#include "inject/output/spare_buffers.h"
#include "inject/process/deep_time.h"
#include "inject/process/session.h"

#include <stdlib.h>
#include <string.h>

#define STRAY_EVENT "the channel held an event that no probe sends"
#define PATIENCE MILLISECONDS(2000)
#define SHORTEST_WAIT (PATIENCE / 200)

enum {
    /* Launches that have ended and wait for the workers. Each holds a few kilobytes. */
    LONGEST_BACKLOG = 512,
    /* Either makes about a megabyte of text. */
    BATCH_BYTES = 256 << 10,
    BATCH_RECORDS = 6000,
    /* What a launch holds besides its batches. This bounds those that the device begins. */
    LAUNCH_BYTES = 16 << 10,
    /* Of one launch's events. Copying more would slow the collector, and a wait for the files adds
       little to so large a launch. */
    MOST_JOURNAL_BYTES = 8 << 20,
};

struct batch {
    struct job job;
    struct output *output;
    uint64_t number;
    struct buffer words;
    struct deferred_copies copies;
    struct launch_batch wire;
    bool is_last;
    bool has_waits;
    struct marked_waits waits;
    bool wants_status;
    uint64_t stuck_seconds;
    const char *outside_cause;
};

struct output {
    struct event_sink sink;
    struct launch_files files;
    const struct twin *twin;
    /* Text is so much larger than its events that a batch must be cut by its records. Otherwise
       the workers count them, since the collector's one thread has no time to spare. */
    bool is_text;
    const char *_Atomic why_lost; /* NULL unless events have been lost */

    /* The collector's. */
    struct batch *filling;
    struct batch last; /* here, so that finishing cannot fail */
    uint64_t batch_count;
    struct stop stop;
    bool is_in_journal; /* with all its events so far */
    size_t event_bytes;

    /* The workers'. */
    struct sequencer numbering;
    struct sequencer appending;
    uint64_t record_count;
    uint64_t chosen_count;
};

static struct workers writers = WORKERS_INITIALIZER;
static atomic_size_t open_count;
static atomic_size_t backlog;         /* of those, the launches that have ended */
static _Atomic uint64_t urgent_count; /* over all launches so far */
static _Atomic uint64_t time_waited;

static void discard(struct event_sink *sink)
{
    struct output *output = (struct output *)sink;
    journal_done(&output->files);
    launch_files_free(&output->files);
    free(output);
    open_count--;
}

/* Adds the records of the whole events at the start of `events` to the batch's counts, until it
   has `record_limit`. Returns their length. */
static size_t count_events(const struct output *output, struct batch *batch, const uint32_t *events,
                           size_t word_count, uint64_t record_limit)
{
    const struct twin *twin = output->twin;
    size_t length = wire_meter_measure(&twin->meter, events, word_count, record_limit,
                                       &batch->wire.all.record_count);
    if (output->files.traces[TRACE_CHOSEN].plan == &twin->code.plan)
        batch->wire.chosen.record_count = batch->wire.all.record_count;
    else
        wire_meter_measure(&twin->compatible_meter, events, length, UINT64_MAX,
                           &batch->wire.chosen.record_count);
    return length;
}

/* Also closes up the batch over whatever in a run is not events. */
static void count_runs(struct output *output, struct batch *batch)
{
    size_t kept = 0;
    for (size_t at = 0; at < batch->words.size;) {
        struct wire_run *run = (struct wire_run *)(batch->words.data + at);
        at += wire_run_bytes(run->event_words);
        size_t length =
            count_events(output, batch, (const uint32_t *)(run + 1), run->event_words, UINT64_MAX);
        if (length < run->event_words)
            output->why_lost = STRAY_EVENT;
        run->event_words = (uint32_t)length;
        if ((char *)run != batch->words.data + kept)
            memmove(batch->words.data + kept, run, wire_run_bytes(length));
        kept += wire_run_bytes(length);
    }
    batch->words.size = kept;
}

/* Gives `wire` the batch's events, and its records their place among the `*total` so far. */
static void place_records(struct wire_batch *wire, const struct batch *batch, uint64_t *total)
{
    wire->words = (const uint32_t *)batch->words.data;
    wire->word_count = batch->words.size / sizeof(uint32_t);
    wire->timestamp = batch->wire.all.timestamp;
    wire->first_index = *total;
    *total += wire->record_count;
}

/* The first batch opens the files, which the others thereby wait for. */
static void number_records(struct output *output, struct batch *batch)
{
    if (!output->is_text)
        count_runs(output, batch);
    sequencer_await(&output->numbering, batch->number);
    if (batch->number == 0)
        launch_writer_open(&output->files);
    place_records(&batch->wire.all, batch, &output->record_count);
    place_records(&batch->wire.chosen, batch, &output->chosen_count);
    sequencer_pass(&output->numbering);
}

static void write_batch(struct job *job)
{
    struct batch *batch = (struct batch *)job;
    struct output *output = batch->output;
    deferred_copies_complete(&batch->copies, &batch->words);
    number_records(output, batch);
    launch_writer_encode(&output->files, &batch->wire);
    sequencer_await(&output->appending, batch->number);
    bool is_deep = config_samples(session_config()) && !output->files.kernel->is_light;
    uint64_t start = is_deep ? monotonic_now() : 0;
    launch_writer_append(&output->files, &batch->wire);
    spare_buffer_give(&batch->words);
    if (batch->has_waits) {
        array_free(&output->files.waits);
        output->files.waits = batch->waits;
    }
    if (batch->wants_status)
        diagnosis_report_status(&output->files, batch->stuck_seconds, batch->outside_cause);

    if (batch->is_last) {
        const char *why_lost = output->why_lost;
        launch_writer_close(&output->files,
                            why_lost ? (struct stop){STOP_LOST_EVENTS, why_lost} : output->stop);
        backlog--;
        sequencer_end(&output->appending);
        discard(&output->sink);
    } else {
        sequencer_pass(&output->appending);
        free(batch);
    }
    if (is_deep)
        deep_time_spend(monotonic_now() - start);
}

static void add_to_journal(struct output *output, const struct batch *batch)
{
    /* Once a trace has stopped, events may no longer be gathered. */
    bool is_whole = !output->why_lost && output->stop.kind == STOP_NONE &&
                    !output->files.traces[TRACE_CHOSEN].has_stopped &&
                    !output->files.traces[TRACE_BESIDE].has_stopped;
    output->is_in_journal =
        is_whole && output->event_bytes <= MOST_JOURNAL_BYTES &&
        journal_batch(&output->files, batch->wire.all.timestamp, &batch->words) &&
        (!batch->is_last || journal_end(&output->files));
    if (!output->is_in_journal)
        journal_drop(&output->files);
}

/* Whether the program's next wait must see the launch written. A verdict is not left to the journal
   while waits have cost little: a failed assert may come next, and a script may then look for the
   verdict before the finisher has written it. */
static bool is_urgent(const struct output *output)
{
    return !output->is_in_journal || (session_config()->analyses && time_waited < PATIENCE);
}

static void submit(struct output *output, struct batch *batch)
{
    output->event_bytes += batch->words.size;
    if (output->is_in_journal)
        add_to_journal(output, batch);
    backlog += batch->is_last;
    bool makes_waits_wait = batch->is_last && is_urgent(output);
    batch->job = (struct job){.run = write_batch, .bytes = batch->words.capacity + LAUNCH_BYTES};
    batch->output = output;
    batch->number = output->batch_count++;
    output->filling = NULL;
    workers_submit(&writers, &batch->job);
    /* Only now, since a wait that counts the launch must also find its job. */
    urgent_count += makes_waits_wait;
}

static size_t measure(struct event_sink *sink, const uint32_t *events, size_t word_count,
                      bool warp_may_run)
{
    (void)warp_may_run;
    const struct output *output = (struct output *)sink;
    uint64_t record_count = 0;
    return wire_meter_measure(&output->twin->meter, events, word_count, UINT64_MAX, &record_count);
}

static void start_batch(struct output *output)
{
    output->filling = calloc(1, sizeof *output->filling);
    if (!output->filling)
        return;
    output->filling->wire.all.timestamp = epoch_now();
    if (output->batch_count > 0)
        output->filling->words = spare_buffer_take();
}

/* Adds as many of the events as the batch has room for, and returns their length. They are
   copied first: the GPU's writes are in no cache, and a copy fetches them far sooner. */
static size_t add_run(struct output *output, uint32_t warp, const uint32_t *events,
                      size_t word_count)
{
    struct batch *batch = output->filling;
    struct wire_run *run =
        (struct wire_run *)buffer_reserve(&batch->words, wire_run_bytes(word_count));
    if (!run)
        return 0;
    events = memcpy(run + 1, events, word_count * sizeof *events);
    size_t length = output->is_text ? count_events(output, batch, events, word_count, BATCH_RECORDS)
                                    : word_count;
    *run = (struct wire_run){warp, (uint32_t)length};
    batch->words.size += wire_run_bytes(length);
    if (batch->wire.all.record_count >= BATCH_RECORDS || batch->words.size >= BATCH_BYTES)
        submit(output, batch);
    return length;
}

static void copy_events(struct output *output, uint32_t warp, const uint32_t *events,
                        size_t word_count)
{
    while (word_count > 0 && launch_files_wants_records(&output->files)) {
        if (!output->filling)
            start_batch(output);
        size_t length = output->filling ? add_run(output, warp, events, word_count) : 0;
        if (length == 0) {
            bool has_memory = output->filling && !output->filling->words.failed;
            output->why_lost = has_memory ? STRAY_EVENT : "memory ran out";
            break;
        }
        events += length;
        word_count -= length;
    }
}

static void flush(struct event_sink *sink)
{
    struct output *output = (struct output *)sink;
    if (output->filling)
        submit(output, output->filling);
}

void output_add_runs(struct output *output, uint64_t timestamp, const char *runs, size_t size)
{
    start_batch(output);
    if (output->filling)
        output->filling->wire.all.timestamp = timestamp;
    for (const char *limit = runs + size; runs < limit;) {
        const struct wire_run *run = (const struct wire_run *)runs;
        copy_events(output, run->warp, (const uint32_t *)(run + 1), run->event_words);
        runs += wire_run_bytes(run->event_words);
    }
    flush(&output->sink);
}

/* Leaves the copying to a worker, if that is possible and worth it. */
static bool defer_copy(struct output *output, struct chunk_returns *returns,
                       const struct delivery *delivery)
{
    if (output->is_text || output->is_in_journal || !chunk_returns_can_spare(returns, delivery) ||
        !launch_files_wants_records(&output->files))
        return false;
    if (!output->filling)
        start_batch(output);
    struct batch *batch = output->filling;
    if (!batch || !deferred_copies_add(&batch->copies, returns, delivery, &batch->words))
        return false;
    if (batch->words.size >= BATCH_BYTES)
        submit(output, batch);
    return true;
}

static bool take(struct event_sink *sink, const struct delivery *delivery,
                 struct chunk_returns *returns)
{
    struct output *output = (struct output *)sink;
    if (returns && defer_copy(output, returns, delivery))
        return true;
    copy_events(output, delivery->warp, delivery->events, delivery->word_count);
    return false;
}

static void end(struct event_sink *sink, struct stop stop)
{
    struct output *output = (struct output *)sink;
    output->stop = stop;
    if (stop.kind != STOP_NONE)
        output->why_lost = NULL;
    if (output->filling)
        output->last = *output->filling;
    free(output->filling);
    output->last.is_last = true;
    submit(output, &output->last);
}

struct output *output_new(struct kernel *kernel, const struct trace_launch *launch)
{
    struct output *output = malloc(sizeof *output);
    if (!output)
        return NULL;
    enum trace_format format = session_config()->format;
    *output = (struct output){
        .sink = {take, measure, flush, end, discard},
        .twin = kernel->twin,
        .is_text = format != FORMAT_NATIVE && format != FORMAT_NONE,
        .numbering = SEQUENCER_INITIALIZER,
        .appending = SEQUENCER_INITIALIZER,
    };
    open_count++;
    launch_files_init(&output->files, kernel, launch);
    output->is_in_journal = journal_launch(&output->files);
    return output;
}

struct event_sink *output_sink(struct output *output)
{
    return &output->sink;
}

struct launch_files *output_files(struct output *output)
{
    return &output->files;
}

size_t output_event_bytes(const struct output *output)
{
    return output->event_bytes;
}

void output_note_waits(struct output *output, struct marked_waits *waits)
{
    struct batch *batch = output->filling ? output->filling : calloc(1, sizeof *batch);
    if (!batch)
        return;
    batch->has_waits = true;
    batch->waits = *waits;
    *waits = (struct marked_waits){0};
    submit(output, batch);
}

void output_report_status(struct output *output, uint64_t stuck_seconds, const char *outside_cause)
{
    struct batch *batch = output->filling ? output->filling : calloc(1, sizeof *batch);
    if (!batch)
        return;
    batch->wants_status = true;
    batch->stuck_seconds = stuck_seconds;
    batch->outside_cause = outside_cause;
    submit(output, batch);
}

void outputs_secure(void)
{
    static _Atomic uint64_t secured_count;
    uint64_t count = urgent_count;
    if (count == secured_count && journal_is_open())
        return;
    uint64_t start = monotonic_now();
    outputs_wait();
    secured_count = count;
    time_waited += max_u64(monotonic_now() - start, SHORTEST_WAIT);
}

/* Launches may have ended that the collector has yet to see. */
void outputs_bound_backlog(struct collector *collector)
{
    if (open_count < LONGEST_BACKLOG)
        return;
    if (collector && backlog < LONGEST_BACKLOG)
        collector_flush(collector);
    if (backlog >= LONGEST_BACKLOG)
        outputs_wait();
}

void outputs_wait(void)
{
    workers_wait(&writers);
}
