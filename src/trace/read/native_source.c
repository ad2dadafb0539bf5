/* Native traces, which hold either events to expand or NDJSON lines. */
#include "trace/read/source.h"

#include "trace/native_reader.h"
#include "trace/ndjson_encoder.h"

#include <stdlib.h>

struct native_source {
    struct source source;
    struct native_reader *native;
    const struct trace_reader_options *options;
    _Atomic uint64_t *position;

    const struct native_index_entry *index;
    size_t index_count;
    size_t chunks_passed;
    uint32_t unstated_types; /* any chunk may have these */

    struct source *lines; /* gives the metadata, and any stored lines */
    bool gave_metadata;
    bool lines_ended;
    uint64_t line_number; /* of the latest entry */
    bool has_cursor;
    struct wire_cursor cursor;
};

/* Version 0.1.0 wrote only the low byte of an event chunk's `types`. */
static uint32_t find_unstated_types(const struct wire_plan *plan)
{
    uint32_t types = 0;
    for (uint32_t i = 0; plan && i < plan->step_count; i++)
        types |= BIT(plan->steps[i].type);
    return types & ~(uint32_t)UINT8_MAX;
}

static bool is_wanted(const struct native_source *self, const struct native_span *stated)
{
    struct native_span span = *stated;
    span.types |= self->unstated_types;
    return !self->options->wants_chunk || span.types & NATIVE_OTHER_LINES ||
           self->options->wants_chunk(self->options->context, &span);
}

/* The last chunk is always read, since that is the way to the file's end. */
static void seek_wanted_chunk(struct native_source *self)
{
    if (self->chunks_passed >= self->index_count)
        return;
    size_t chunk = self->chunks_passed;
    while (chunk + 1 < self->index_count && !is_wanted(self, &self->index[chunk].span))
        chunk++;
    if (chunk > self->chunks_passed)
        native_reader_seek(self->native, &self->index[chunk]);
    self->chunks_passed = chunk + 1;
    *self->position = self->index[chunk].offset;
}

static enum native_read_result next_chunk(struct native_source *self, struct native_chunk *chunk,
                                          struct error *err)
{
    enum native_read_result result;
    do {
        seek_wanted_chunk(self);
        result = native_reader_next(self->native, chunk, err);
    } while (result == NATIVE_READ_CHUNK && !is_wanted(self, &chunk->span));
    return result;
}

static bool supply_lines(void *context, struct buffer *lines, bool *unterminated, struct error *err)
{
    struct native_source *self = context;
    const struct trace_launch *launch = native_reader_launch(self->native);
    *unterminated = false;
    lines->size = 0;
    if (launch && !self->gave_metadata)
        ndjson_append_metadata(launch, lines);
    self->gave_metadata = true;

    while (!launch && lines->size == 0 && !lines->failed) {
        struct native_chunk chunk;
        enum native_read_result result = next_chunk(self, &chunk, err);
        if (result != NATIVE_READ_CHUNK)
            return result == NATIVE_READ_END;
        buffer_append(lines, chunk.lines, chunk.lines_size);
    }
    return !lines->failed || fail_memory(err);
}

static enum read_result next_event(struct native_source *self, struct source_entry *entry,
                                   struct error *err)
{
    entry->line_number = self->line_number + 1;
    while (!self->has_cursor || !(entry->record = wire_cursor_next(&self->cursor))) {
        struct native_chunk chunk;
        enum native_read_result result = next_chunk(self, &chunk, err);
        self->has_cursor = result == NATIVE_READ_CHUNK && !chunk.lines;
        if (result != NATIVE_READ_CHUNK)
            return result == NATIVE_READ_END ? READ_END : READ_FAILED;
        if (chunk.lines) {
            error_set(err, "the trace holds both events and lines");
            return READ_FAILED;
        }
        wire_cursor_init(&self->cursor, native_reader_plan(self->native),
                         native_reader_launch(self->native), &chunk.batch);
    }
    /* The line that it would have in NDJSON, after the metadata's. */
    entry->line_number = self->line_number = entry->record->trace_index + 2;
    return READ_ENTRY;
}

static enum read_result native_next(struct source *source, struct source_entry *entry,
                                    struct error *err)
{
    struct native_source *self = (struct native_source *)source;
    enum read_result result = READ_END;
    if (!self->lines_ended) {
        result = self->lines->next(self->lines, entry, err);
        self->lines_ended = result == READ_END;
        self->line_number = entry->line_number - self->lines_ended;
    }
    if (self->lines_ended && native_reader_launch(self->native))
        result = next_event(self, entry, err);
    if (result != READ_END || !native_reader_incomplete(self->native))
        return result;
    if (self->options->as_stored && native_reader_lost_a_chunk(self->native)) {
        error_set(err, "the last chunk is cut off");
        return READ_FAILED;
    }
    error_set(&source->incomplete, "%s", native_reader_incomplete(self->native));
    return READ_END;
}

static void native_close(struct source *source)
{
    struct native_source *self = (struct native_source *)source;
    self->lines->close(self->lines);
    free(self);
}

struct source *native_source_new(struct native_reader *native,
                                 const struct trace_reader_options *options,
                                 _Atomic uint64_t *position)
{
    struct native_source *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->source = (struct source){.next = native_next, .close = native_close};
    self->native = native;
    self->options = options;
    self->position = position;
    self->index = native_reader_index(native, &self->index_count);
    self->unstated_types = find_unstated_types(native_reader_plan(native));

    /* `wants_chunk` must run on the caller's thread. Only a file has an index. */
    struct line_supply supply = {supply_lines, self, self->index && !options->wants_chunk};
    self->lines = json_source_new(supply, options->screen);
    if (self->lines)
        return &self->source;
    free(self);
    return NULL;
}
