#include "trace/format.h"

#include "trace/ndjson_encoder.h"

bool ndjson_begin(struct trace_writer *writer, struct trace_piece *piece, struct error *err)
{
    if (!writer->launch)
        return true;
    ndjson_append_metadata(writer->launch, &piece->scratch);
    return writer->format->pack_lines(writer, &piece->scratch, &(struct native_span){0}, piece,
                                      err);
}

uint64_t ndjson_expand(struct wire_cursor *cursor, size_t budget, struct buffer *out)
{
    struct ndjson_encoder encoder = {0};
    uint64_t count = 0;
    for (size_t end = out->size + budget; out->size < end && wire_cursor_next(cursor); count++)
        ndjson_append_record(&encoder, &cursor->record, out);
    return count;
}

bool ndjson_encode(const struct trace_writer *writer, const struct wire_batch *batch,
                   struct trace_piece *piece, struct error *err)
{
    struct wire_cursor cursor;
    wire_cursor_init(&cursor, writer->plan, writer->launch, batch);
    struct native_span span = {0};
    while ((span.record_count = ndjson_expand(&cursor, PLAIN_PART_BYTES, &piece->bytes)) > 0) {
        if (!piece_end_part(piece, &span, err))
            return false;
    }
    return true;
}

/* The metadata can take megabytes, so it is not copied. */
static bool begin_plain(struct trace_writer *writer, struct trace_piece *piece, struct error *err)
{
    if (!writer->launch)
        return true;
    ndjson_append_metadata(writer->launch, &piece->bytes);
    return piece_end_part(piece, &(struct native_span){0}, err);
}

const struct format format_ndjson = {
    .suffix = ".ndjson",
    .begin = begin_plain,
    .encode = ndjson_encode,
    .pack_lines = piece_copy_lines,
};
