#include "inject/output.h"

#include "inject/diagnosis.h"
#include "inject/launch_files.h"
#include "inject/launch_log.h"
#include "inject/session.h"
#include "inject/spare_buffers.h"
#include "inject/workers.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_SPIN MILLISECONDS(2)

enum {
    /* Either makes about a megabyte of text. */
    BATCH_BYTES = 256 << 10,
    BATCH_RECORDS = 6000,
    /* What a launch holds besides its batches, so that a backlog of small ones is bounded too. */
    LAUNCH_BYTES = 16 << 10,
};

struct batch {
    struct job job;
    struct output *output;
    uint64_t number;
    struct buffer words;
    struct launch_batch wire;
    bool is_last;
    bool wants_status;
    uint64_t stuck_seconds;
};

struct output {
    struct launch_files files;
    const struct twin *twin;
    uint64_t batch_records;

    /* The collector's. */
    struct batch *filling;
    struct batch last; /* here, so that finishing cannot fail */
    uint64_t batch_count;
    uint64_t record_count;
    uint64_t chosen_count;
    bool is_unflushed;
    const char *incomplete;

    /* The workers'. */
    pthread_mutex_t lock;
    pthread_cond_t advanced;
    bool is_open;
    _Atomic uint64_t turn; /* the batch that is appended next */
};

static struct workers writers = WORKERS_INITIALIZER;

struct output *output_new(struct kernel *kernel, const struct trace_launch *launch)
{
    struct output *output = malloc(sizeof *output);
    if (!output)
        return NULL;
    enum trace_format format = session_config()->format;
    *output = (struct output){
        .twin = kernel->twin,
        .batch_records =
            format == FORMAT_NATIVE || format == FORMAT_NONE ? UINT64_MAX : BATCH_RECORDS,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .advanced = PTHREAD_COND_INITIALIZER,
    };
    launch_files_init(&output->files, kernel, launch);
    return output;
}

void output_discard(struct output *output)
{
    if (!output)
        return;
    launch_files_free(&output->files);
    free(output);
}

static void await_open(struct output *output, const struct batch *batch)
{
    if (batch->number == 0)
        launch_files_open(&output->files);
    pthread_mutex_lock(&output->lock);
    if (batch->number == 0) {
        output->is_open = true;
        pthread_cond_broadcast(&output->advanced);
    }
    while (!output->is_open)
        pthread_cond_wait(&output->advanced, &output->lock);
    pthread_mutex_unlock(&output->lock);
}

static void sleep_until_turn(struct output *output, uint64_t turn)
{
    pthread_mutex_lock(&output->lock);
    while (output->turn < turn)
        pthread_cond_wait(&output->advanced, &output->lock);
    pthread_mutex_unlock(&output->lock);
}

/* Appending bounds the speed of a large trace, so the next in line stays awake for its turn. */
static void await_turn(struct output *output, const struct batch *batch)
{
    if (batch->number == 0)
        return;
    sleep_until_turn(output, batch->number - 1);
    uint64_t deadline = monotonic_now() + LONGEST_SPIN;
    while (output->turn < batch->number && monotonic_now() < deadline)
        sched_yield();
    if (batch->is_last || output->turn < batch->number)
        sleep_until_turn(output, batch->number);
}

/* The last batch frees the output, so it takes the lock and thereby waits for this to end. */
static void pass_turn(struct output *output)
{
    pthread_mutex_lock(&output->lock);
    output->turn++;
    pthread_cond_broadcast(&output->advanced);
    pthread_mutex_unlock(&output->lock);
}

static void write_batch(struct job *job)
{
    struct batch *batch = (struct batch *)job;
    struct output *output = batch->output;
    await_open(output, batch);
    launch_files_encode(&output->files, &batch->wire);
    await_turn(output, batch);
    launch_files_append(&output->files, &batch->wire);
    spare_buffer_give(&batch->words);
    if (batch->wants_status)
        diagnosis_report_status(&output->files, batch->stuck_seconds);

    if (batch->is_last) {
        launch_files_close(&output->files, output->incomplete);
        output_discard(output);
    } else {
        pass_turn(output);
        free(batch);
    }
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

static void submit(struct output *output, struct batch *batch)
{
    if (batch->words.failed) {
        output->incomplete = "memory ran out";
        batch->wire = (struct launch_batch){0};
    }
    batch->job = (struct job){.run = write_batch, .bytes = batch->words.capacity + LAUNCH_BYTES};
    batch->output = output;
    batch->number = output->batch_count++;
    place_records(&batch->wire.all, batch, &output->record_count);
    place_records(&batch->wire.chosen, batch, &output->chosen_count);
    output->filling = NULL;
    workers_submit(&writers, &batch->job);
}

size_t output_measure(const struct output *output, const uint32_t *events, size_t word_limit)
{
    uint64_t record_count = 0;
    return wire_meter_measure(&output->twin->meter, events, word_limit, UINT64_MAX, &record_count);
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
    const struct twin *twin = output->twin;
    struct wire_run *run =
        (struct wire_run *)buffer_reserve(&batch->words, sizeof *run + word_count * sizeof *events);
    if (!run)
        return 0;
    events = memcpy(run + 1, events, word_count * sizeof *events);

    size_t length = wire_meter_measure(&twin->meter, events, word_count, output->batch_records,
                                       &batch->wire.all.record_count);
    if (output->files.traces[TRACE_CHOSEN].plan == &twin->code.plan)
        batch->wire.chosen.record_count = batch->wire.all.record_count;
    else
        wire_meter_measure(&twin->compatible_meter, events, length, UINT64_MAX,
                           &batch->wire.chosen.record_count);

    *run = (struct wire_run){warp, (uint32_t)length};
    batch->words.size += sizeof *run + length * sizeof *events;
    if (batch->wire.all.record_count >= output->batch_records || batch->words.size >= BATCH_BYTES)
        submit(output, batch);
    return length;
}

bool output_add(struct output *output, uint32_t warp, const uint32_t *events, size_t word_count)
{
    while (word_count > 0 && launch_files_wants_records(&output->files)) {
        if (!output->filling)
            start_batch(output);
        size_t length = output->filling ? add_run(output, warp, events, word_count) : 0;
        if (length == 0) {
            output->incomplete = output->filling ? "the channel held an event that no probe sends"
                                                 : "memory ran out";
            break;
        }
        events += length;
        word_count -= length;
    }
    bool is_first = !output->is_unflushed;
    output->is_unflushed = true;
    return is_first;
}

void output_flush(struct output *output)
{
    output->is_unflushed = false;
    if (output->filling)
        submit(output, output->filling);
}

struct launch_files *output_files(struct output *output)
{
    return &output->files;
}

void output_report_status(struct output *output, uint64_t stuck_seconds)
{
    struct batch *batch = output->filling ? output->filling : calloc(1, sizeof *batch);
    if (!batch)
        return;
    batch->wants_status = true;
    batch->stuck_seconds = stuck_seconds;
    submit(output, batch);
}

void output_finish(struct output *output, const char *incomplete)
{
    if (incomplete)
        output->incomplete = incomplete;
    if (output->filling)
        output->last = *output->filling;
    free(output->filling);
    output->last.is_last = true;
    submit(output, &output->last);
}

void outputs_wait(void)
{
    workers_wait(&writers);
}
