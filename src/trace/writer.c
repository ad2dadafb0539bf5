#include "base/file.h"
#include "trace/format.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct format *const formats[FORMAT_COUNT] = {
    [FORMAT_TEXT] = &format_text,     [FORMAT_ZSTD] = &format_zstd,
    [FORMAT_NDJSON] = &format_ndjson, [FORMAT_CLP] = &format_clp,
    [FORMAT_NATIVE] = &format_native,
};

const char *trace_format_suffix(enum trace_format format)
{
    return formats[format] ? formats[format]->suffix : "";
}

static size_t size_of_parts(const struct trace_piece *piece, size_t count)
{
    return count > 0 ? piece->parts.items[count - 1].end : 0;
}

static void cut_file_to_size(const struct trace_writer *writer)
{
    if (ftruncate(writer->fd, (off_t)writer->size) == 0)
        lseek(writer->fd, (off_t)writer->size, SEEK_SET);
}

/* Writes the first `*count` parts, and lowers `*count` to those that the file then holds. */
static bool write_parts(struct trace_writer *writer, const struct trace_piece *piece, size_t *count,
                        struct error *err)
{
    size_t wanted = size_of_parts(piece, *count);
    size_t written = file_write_without_signals(writer->fd, piece->bytes.data, wanted);
    if (written == wanted) {
        writer->size += written;
        return true;
    }

    error_set(err, "%s: %s", writer->file_path, strerror(errno));
    while (size_of_parts(piece, *count) > written)
        --*count;
    writer->size += size_of_parts(piece, *count);
    cut_file_to_size(writer);
    return false;
}

bool writer_put_parts(struct trace_writer *writer, const struct trace_piece *piece,
                      struct error *err)
{
    size_t count = piece->parts.count;
    return write_parts(writer, piece, &count, err);
}

static void free_writer(struct trace_writer *writer)
{
    array_free(&writer->index);
    free(writer->site_types);
    free(writer->path);
    free(writer->file_path);
    free(writer);
}

void trace_writer_abandon(struct trace_writer *writer)
{
    if (writer->fd >= 0) {
        close(writer->fd);
        if (writer->format->draft_path)
            unlink(writer->file_path);
    }
    free_writer(writer);
}

static bool create_file(struct trace_writer *writer, const char *path, struct error *err)
{
    const struct format *format = writer->format;
    writer->path = strdup(path);
    if (writer->path)
        writer->file_path = format->draft_path ? format->draft_path(writer) : strdup(path);
    if (!writer->file_path)
        return fail_memory(err);
    writer->fd = open(writer->file_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    return writer->fd >= 0 || fail(err, "%s: %s", writer->file_path, strerror(errno));
}

static bool write_beginning(struct trace_writer *writer, struct error *err)
{
    if (!writer->format->begin)
        return true;
    struct trace_piece *piece = trace_piece_new();
    if (!piece)
        return fail_memory(err);
    bool ok = writer->format->begin(writer, piece, err) && writer_put_parts(writer, piece, err);
    trace_piece_free(piece);
    return ok;
}

struct trace_writer *trace_writer_open(const char *path, const struct trace_writer_options *options,
                                       const struct trace_launch *launch,
                                       const struct wire_plan *plan, struct error *err)
{
    if (!formats[options->format]) {
        error_set(err, "%s: the format '%s' has no file", path,
                  trace_format_names[options->format]);
        return NULL;
    }
    struct trace_writer *writer = malloc(sizeof *writer);
    if (!writer) {
        (void)fail_memory(err);
        return NULL;
    }
    *writer = (struct trace_writer){
        .format = formats[options->format],
        .options = *options,
        .launch = launch,
        .plan = plan,
        .fd = -1,
    };
    if (create_file(writer, path, err) && write_beginning(writer, err))
        return writer;
    trace_writer_abandon(writer);
    return NULL;
}

bool trace_writer_encode(const struct trace_writer *writer, const struct wire_batch *batch,
                         struct trace_piece *piece, struct error *err)
{
    piece_clear(piece);
    if (batch->word_count == 0 || writer->format->encode(writer, batch, piece, err))
        return true;
    piece_clear(piece);
    return fail_at(err, "%s", writer->path);
}

static size_t parts_within_limit(const struct trace_writer *writer, const struct trace_piece *piece)
{
    size_t count = piece->parts.count;
    if (writer->options.size_limit == 0)
        return count;
    uint64_t used = writer->size;
    if (writer->format->trailer_bound)
        used += writer->format->trailer_bound(writer, count);
    while (count > 0 && used + size_of_parts(piece, count) > writer->options.size_limit)
        count--;
    return count;
}

static void append_parts(struct trace_writer *writer, const struct trace_piece *piece)
{
    uint64_t start = writer->size;
    size_t count = parts_within_limit(writer, piece);
    if (!write_parts(writer, piece, &count, &writer->stop_cause)) {
        writer->state = APPEND_FAILED;
    } else if (count < piece->parts.count) {
        writer->state = APPEND_OVER_LIMIT;
        error_set(&writer->stop_cause, "%s: reached the size limit of %" PRIu64 " bytes",
                  writer->file_path, writer->options.size_limit);
    }
    for (size_t i = 0; i < count; i++) {
        const struct native_span *span = &piece->parts.items[i].span;
        writer->records += span->record_count;
        if (writer->format->note_part)
            writer->format->note_part(writer, start + size_of_parts(piece, i), span);
    }
}

enum trace_append_result trace_writer_append(struct trace_writer *writer,
                                             const struct trace_piece *piece, struct error *err)
{
    if (writer->state == APPEND_DONE)
        append_parts(writer, piece);
    if (writer->state != APPEND_DONE)
        *err = writer->stop_cause;
    return writer->state;
}

uint64_t trace_writer_size(const struct trace_writer *writer)
{
    return writer->size;
}

uint64_t trace_writer_records(const struct trace_writer *writer)
{
    return writer->records;
}

bool trace_writer_close(struct trace_writer *writer, const char *incomplete, struct error *err)
{
    if (!writer)
        return true;
    if (!incomplete && writer->state != APPEND_DONE)
        incomplete = writer->stop_cause.message;
    bool ok = !writer->format->finish || writer->format->finish(writer, incomplete, err);
    if (writer->fd >= 0 && close(writer->fd) != 0 && ok)
        ok = fail(err, "%s: %s", writer->file_path, strerror(errno));
    free_writer(writer);
    return ok;
}
