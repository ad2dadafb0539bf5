#include "inject/output.h"

#include "inject/launch_files.h"
#include "inject/launch_log.h"
#include "inject/session.h"
#include "inject/workers.h"

#include <stdlib.h>
#include <string.h>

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
};

struct output {
    struct launch_files files;
    const struct wire_plan *plan;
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
    uint64_t turn; /* the batch that is appended next */
};

static struct workers writers = WORKERS_INITIALIZER;

struct output *output_new(struct kernel *kernel, const struct trace_launch *launch)
{
    struct output *output = malloc(sizeof *output);
    if (!output)
        return NULL;
    enum trace_format format = session_config()->format;
    *output = (struct output){
        .plan = &kernel->twin->code.plan,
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

static void await_turn(struct output *output, const struct batch *batch)
{
    pthread_mutex_lock(&output->lock);
    while (output->turn != batch->number)
        pthread_cond_wait(&output->advanced, &output->lock);
    pthread_mutex_unlock(&output->lock);
}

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
    buffer_free(&batch->words);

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
    return wire_measure(output->plan, events, word_limit, UINT64_MAX, &record_count);
}

/* Adds as many of the events as the batch has room for, and returns their length. */
static size_t add_run(struct output *output, uint32_t warp, const uint32_t *events,
                      size_t word_count)
{
    struct batch *batch = output->filling;
    size_t length = wire_measure(output->plan, events, word_count, output->batch_records,
                                 &batch->wire.all.record_count);
    const struct wire_plan *chosen_plan = output->files.traces[TRACE_CHOSEN].plan;
    if (chosen_plan == output->plan)
        batch->wire.chosen.record_count = batch->wire.all.record_count;
    else
        wire_measure(chosen_plan, events, length, UINT64_MAX, &batch->wire.chosen.record_count);

    struct wire_run run = {warp, (uint32_t)length};
    buffer_append(&batch->words, &run, sizeof run);
    buffer_append(&batch->words, events, length * sizeof *events);
    if (batch->wire.all.record_count >= output->batch_records || batch->words.size >= BATCH_BYTES)
        submit(output, batch);
    return length;
}

bool output_add(struct output *output, uint32_t warp, const uint32_t *events, size_t word_count)
{
    while (word_count > 0 && launch_files_wants_records(&output->files)) {
        if (!output->filling && (output->filling = calloc(1, sizeof *output->filling)))
            output->filling->wire.all.timestamp = epoch_now();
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
