/* NDJSON lines. Threads read and scan blocks of them ahead of the caller, who gets them in order
 * and joins in the work rather than wait. */
#include "trace/read/source.h"

#include "base/array.h"
#include "base/json/scan.h"
#include "base/util.h"

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>

enum {
    MAX_HELPERS = 7, /* with more, the caller could not keep up */
    BLOCKS_PER_THREAD = 3,
    HELPER_STACK_SIZE = 256 << 10,
    BLOCKS_BEFORE_HELPERS = 4,
};

struct block_line {
    struct scanned_line scanned;
    uint32_t number; /* within the block, from 1 */
    bool passed_screen;
};

struct block {
    _Alignas(64) struct buffer text; /* so that two threads share no cache line */
    ARRAY(struct block_line) lines;  /* for each that is not blank */
    ARRAY(struct field) fields;      /* line after line */
    uint32_t line_count;
    bool unterminated;
    bool failed;
    bool is_ready;
    struct error err;
};

struct json_source {
    struct source source;
    struct line_supply supply;
    bool (*screen)(struct fields fields);

    pthread_t helpers[MAX_HELPERS];
    size_t helper_count;
    size_t helpers_wanted;
    size_t block_count;
    struct block blocks[(MAX_HELPERS + 1) * BLOCKS_PER_THREAD];

    /* Block n of the file is at n % block_count. The lock guards these and `is_ready`. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t claimed;
    uint64_t released;
    bool is_reading;
    bool has_ended;

    /* The caller's place. */
    _Alignas(64) struct block *current;
    const struct block_line *next_line;
    const struct block_line *lines_end;
    const struct field *next_field;
    uint64_t lines_before;
};

static bool scan_block(struct block *block, bool (*screen)(struct fields fields))
{
    if (!scan_pad(&block->text))
        return false;
    const char *end = block->text.data + block->text.size;
    for (char *at = block->text.data; at < end;) {
        if (!array_reserve(&block->lines, 1) || !array_reserve(&block->fields, SCAN_MAX_FIELDS))
            return false;
        struct block_line *line = &block->lines.items[block->lines.count];
        struct field *fields = &block->fields.items[block->fields.count];

        at = scan_line(at, fields, &line->scanned);
        line->number = ++block->line_count;
        line->passed_screen = screen && line->scanned.text.text &&
                              screen((struct fields){fields, line->scanned.field_count});
        if (line->scanned.text.text || line->scanned.fault.cause)
            block->lines.count++;
        block->fields.count += line->scanned.field_count;
    }
    return true;
}

static bool is_last(const struct block *block)
{
    return block->failed || block->text.size == 0;
}

/* Prepares the next block, or waits if that cannot be done now. Called with the lock held. */
static void work_or_wait(struct json_source *json)
{
    if (json->is_reading || json->has_ended ||
        json->claimed - json->released == json->block_count) {
        pthread_cond_wait(&json->changed, &json->lock);
        return;
    }
    struct block *block = &json->blocks[json->claimed++ % json->block_count];
    json->is_reading = true;
    pthread_mutex_unlock(&json->lock);

    block->lines.count = block->fields.count = block->line_count = 0;
    block->failed =
        !json->supply.read(json->supply.context, &block->text, &block->unterminated, &block->err);

    pthread_mutex_lock(&json->lock);
    json->is_reading = false;
    json->has_ended |= is_last(block);
    pthread_mutex_unlock(&json->lock);
    pthread_cond_broadcast(&json->changed);

    if (!is_last(block) && !scan_block(block, json->screen)) {
        (void)fail_memory(&block->err);
        block->failed = true;
    }

    pthread_mutex_lock(&json->lock);
    block->is_ready = true;
    pthread_cond_broadcast(&json->changed);
}

static void *help(void *context)
{
    struct json_source *json = context;
    pthread_mutex_lock(&json->lock);
    while (!json->has_ended)
        work_or_wait(json);
    pthread_mutex_unlock(&json->lock);
    return NULL;
}

/* If a thread cannot be started, the others do its share. */
static void start_helpers(struct json_source *json)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, HELPER_STACK_SIZE);
    while (json->helper_count < json->helpers_wanted &&
           pthread_create(&json->helpers[json->helper_count], &attributes, help, json) == 0)
        json->helper_count++;
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void next_block(struct json_source *json)
{
    pthread_mutex_lock(&json->lock);
    if (json->current) {
        json->lines_before += json->current->line_count;
        json->current->is_ready = false;
        if (++json->released == BLOCKS_BEFORE_HELPERS)
            start_helpers(json);
        pthread_cond_broadcast(&json->changed);
    }
    struct block *block = &json->blocks[json->released % json->block_count];
    while (!block->is_ready)
        work_or_wait(json);
    pthread_mutex_unlock(&json->lock);

    size_t count = block->lines.count;
    json->current = block;
    json->next_line = block->lines.items;
    json->lines_end = count > 0 ? json->next_line + count : json->next_line;
    json->next_field = block->fields.items;
}

static enum read_result json_next(struct source *source, struct source_entry *entry,
                                  struct error *err)
{
    struct json_source *json = (struct json_source *)source;
    while (json->next_line == json->lines_end) {
        if (json->current && is_last(json->current)) {
            entry->line_number = json->lines_before + json->current->line_count + 1;
            *err = json->current->err;
            return json->current->failed ? READ_FAILED : READ_END;
        }
        next_block(json);
    }

    const struct block_line *line = json->next_line++;
    entry->line_number = json->lines_before + line->number;
    entry->line = line->scanned.text;
    entry->fields = (struct fields){json->next_field, line->scanned.field_count};
    entry->passed_screen = line->passed_screen;
    json->next_field += line->scanned.field_count;

    const struct scan_fault *fault = &line->scanned.fault;
    if (!fault->cause)
        return READ_ENTRY;
    source->lost_last_line = fault->at_end && json->current->unterminated;
    error_set(err, "JSON decode error - %s at column %" PRIu32,
              source->lost_last_line ? "the line is cut off" : fault->cause, fault->column);
    return READ_BAD_LINE;
}

static void json_close(struct source *source)
{
    struct json_source *json = (struct json_source *)source;
    pthread_mutex_lock(&json->lock);
    json->has_ended = true;
    pthread_cond_broadcast(&json->changed);
    pthread_mutex_unlock(&json->lock);
    for (size_t i = 0; i < json->helper_count; i++)
        pthread_join(json->helpers[i], NULL);

    for (size_t i = 0; i < json->block_count; i++) {
        buffer_free(&json->blocks[i].text);
        array_free(&json->blocks[i].lines);
        array_free(&json->blocks[i].fields);
    }
    free(json);
}

static size_t spare_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) - 1 : 0;
}

struct source *json_source_new(struct line_supply supply, bool (*screen)(struct fields fields))
{
    struct json_source *json = aligned_alloc(_Alignof(struct json_source), sizeof *json);
    if (!json)
        return NULL;
    size_t helpers = supply.may_read_ahead ? min_u64(spare_cores(), MAX_HELPERS) : 0;
    *json = (struct json_source){
        .source = {.next = json_next, .close = json_close},
        .supply = supply,
        .screen = screen,
        .helpers_wanted = helpers,
        .block_count = helpers > 0 ? (helpers + 1) * BLOCKS_PER_THREAD : 1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    return &json->source;
}
