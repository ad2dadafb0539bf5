/* NDJSON in independent frames of whole lines, so that a file cut short loses only its last. */
#include "trace/format.h"

static bool pack_lines(const struct trace_writer *writer, const struct buffer *lines,
                       const struct native_span *span, struct trace_piece *piece, struct error *err)
{
    return piece_compress(piece, lines->data, lines->size, writer->options.zstd_level, err) &&
           piece_end_part(piece, span, err);
}

static bool encode(const struct trace_writer *writer, const struct wire_batch *batch,
                   struct trace_piece *piece, struct error *err)
{
    struct wire_cursor cursor;
    wire_cursor_init(&cursor, writer->plan, writer->launch, batch);
    struct native_span span = {0};
    while ((span.record_count = ndjson_expand(&cursor, PACKED_PART_BYTES, &piece->scratch)) > 0) {
        if (!pack_lines(writer, &piece->scratch, &span, piece, err))
            return false;
        piece->scratch.size = 0;
    }
    return true;
}

const struct format format_zstd = {
    .suffix = ".ndjson.zst",
    .begin = ndjson_begin,
    .encode = encode,
    .pack_lines = pack_lines,
};
