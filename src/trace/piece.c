#include "trace/format.h"

#include <stdlib.h>

struct trace_piece *trace_piece_new(void)
{
    return calloc(1, sizeof(struct trace_piece));
}

void trace_piece_free(struct trace_piece *piece)
{
    if (!piece)
        return;
    buffer_give_back(&piece->bytes);
    array_free(&piece->parts);
    buffer_give_back(&piece->scratch);
    ZSTD_freeCCtx(piece->compressor);
    free(piece);
}

size_t trace_piece_size(const struct trace_piece *piece)
{
    return piece->bytes.size;
}

void piece_clear(struct trace_piece *piece)
{
    piece->bytes.size = piece->parts.count = piece->scratch.size = 0;
    piece->bytes.failed = piece->parts.failed = piece->scratch.failed = false;
}

bool piece_end_part(struct trace_piece *piece, const struct native_span *span, struct error *err)
{
    struct piece_part part = {.end = piece->bytes.size, .span = *span};
    if (piece->bytes.failed || piece->scratch.failed)
        return fail_memory(err);
    return array_push(&piece->parts, part) || fail_memory(err);
}

bool piece_compress(struct trace_piece *piece, const void *bytes, size_t count, int level,
                    struct error *err)
{
    if (!piece->compressor)
        piece->compressor = ZSTD_createCCtx();
    size_t room = ZSTD_compressBound(count);
    char *frame = buffer_reserve(&piece->bytes, room);
    if (!piece->compressor || !frame)
        return fail_memory(err);

    ZSTD_CCtx_reset(piece->compressor, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(piece->compressor, ZSTD_c_compressionLevel, level);
    ZSTD_CCtx_setParameter(piece->compressor, ZSTD_c_checksumFlag, 1);
    size_t size = ZSTD_compress2(piece->compressor, frame, room, bytes, count);
    if (ZSTD_isError(size))
        return fail(err, "cannot compress: %s", ZSTD_getErrorName(size));
    piece->bytes.size += size;
    return true;
}

bool piece_copy_lines(const struct trace_writer *writer, const struct buffer *lines,
                      const struct native_span *span, struct trace_piece *piece, struct error *err)
{
    (void)writer;
    buffer_append(&piece->bytes, lines->data, lines->size);
    return piece_end_part(piece, span, err);
}
