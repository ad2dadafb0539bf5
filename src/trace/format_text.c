#include "trace/format.h"

#include "trace/text_encoder.h"

static bool encode(const struct trace_writer *writer, const struct wire_batch *batch,
                   struct trace_piece *piece, struct error *err)
{
    const struct trace_instruction *instructions = writer->launch->kernel->instructions;
    struct wire_cursor cursor;
    wire_cursor_init(&cursor, writer->plan, writer->launch, batch);

    const struct record *record = wire_cursor_next(&cursor);
    while (record) {
        struct native_span span = {0};
        size_t end = piece->bytes.size + PLAIN_PART_BYTES;
        for (; record && piece->bytes.size < end; record = wire_cursor_next(&cursor)) {
            text_append_record(record, instructions[record->opcode_id].sass, &piece->bytes);
            span.record_count++;
        }
        if (!piece_end_part(piece, &span, err))
            return false;
    }
    return true;
}

const struct format format_text = {
    .suffix = ".log",
    .encode = encode,
    .pack_lines = piece_copy_lines,
};
