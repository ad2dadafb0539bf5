#include "trace/line_writer.h"

#include "base/util.h"
#include "trace/format.h"

#include <stdlib.h>

struct line_writer {
    struct trace_writer *writer;
    struct trace_piece *piece;
    struct buffer lines; /* not yet written */
    struct native_span span;
    bool has_started;
};

static const struct native_span empty_span = {.first_index = UINT64_MAX, .first_warp = UINT32_MAX};

static void free_own_parts(struct line_writer *self)
{
    trace_piece_free(self->piece);
    buffer_free(&self->lines);
    free(self);
}

struct line_writer *line_writer_open(const char *path, const struct trace_writer_options *options,
                                     struct error *err)
{
    struct line_writer *self = calloc(1, sizeof *self);
    struct trace_piece *piece = trace_piece_new();
    if (self && piece)
        self->writer = trace_writer_open(path, options, NULL, NULL, err);
    else
        (void)fail_memory(err);
    if (!self || !self->writer) {
        trace_piece_free(piece);
        free(self);
        return NULL;
    }
    self->piece = piece;
    self->span = empty_span;
    return self;
}

static bool flush(struct line_writer *self, struct error *err)
{
    struct trace_writer *writer = self->writer;
    if (self->lines.failed)
        return fail_memory(err);
    if (self->lines.size == 0)
        return true;
    piece_clear(self->piece);
    if (!writer->format->pack_lines(writer, &self->lines, &self->span, self->piece, err))
        return fail_at(err, "%s", writer->path);
    self->lines.size = 0;
    self->span = empty_span;
    return trace_writer_append(writer, self->piece, err) == APPEND_DONE;
}

static void widen(struct native_span *span, const struct line_info *info)
{
    span->record_count++;
    span->types |= info ? BIT(info->type) : NATIVE_OTHER_LINES;
    span->first_index = info ? min_u64(span->first_index, info->trace_index) : 0;
    span->last_index = info ? max_u64(span->last_index, info->trace_index) : UINT64_MAX;
    span->first_warp = info ? (uint32_t)min_u64(span->first_warp, info->warp) : 0;
    span->last_warp = info ? (uint32_t)max_u64(span->last_warp, info->warp) : UINT32_MAX;
}

bool line_writer_put(struct line_writer *self, const char *line, size_t length,
                     const struct line_info *info, struct error *err)
{
    buffer_append(&self->lines, line, length);
    if (length == 0 || line[length - 1] != '\n')
        buffer_putc(&self->lines, '\n');
    widen(&self->span, info);

    /* The metadata goes by itself, so that the first records can be skipped like any others. */
    bool is_metadata = !self->has_started && !info;
    self->has_started = true;
    if (is_metadata || self->lines.failed || self->lines.size >= PACKED_PART_BYTES)
        return flush(self, err);
    return true;
}

bool line_writer_close(struct line_writer *self, const char *incomplete, struct error *err)
{
    if (!self)
        return true;
    struct error later;
    bool ok = flush(self, err);
    if (!ok && !incomplete)
        incomplete = err->message;
    ok = trace_writer_close(self->writer, incomplete, ok ? err : &later) && ok;
    free_own_parts(self);
    return ok;
}

void line_writer_abandon(struct line_writer *self)
{
    trace_writer_abandon(self->writer);
    free_own_parts(self);
}
