/* Writes native traces. See docs/reference/native-format.md. */
#include "trace/format.h"

#include "base/util.h"
#include "trace/native_codec.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* After the delta filter, higher levels cost much more time than they save space. */
    QUICK_LEVEL = 1,
};

static bool add_chunk(struct trace_piece *piece, struct native_chunk_header header,
                      const void *content, size_t size, int level, struct error *err)
{
    if (size > NATIVE_MAX_CONTENT)
        return fail(err, "%zu bytes are too many for one chunk (limit: %d)", size,
                    NATIVE_MAX_CONTENT);
    size_t start = piece->bytes.size;
    buffer_append(&piece->bytes, &header, sizeof header);
    if (piece->bytes.failed)
        return fail_memory(err);
    if (size > 0 && !piece_compress(piece, content, size, level, err))
        return false;

    header.stored_size = (uint32_t)(piece->bytes.size - start - sizeof header);
    header.content_size = (uint32_t)size;
    header.checksum = native_chunk_checksum(&header);
    memcpy(piece->bytes.data + start, &header, sizeof header);
    return piece_end_part(piece, &header.span, err);
}

/* A chunk of the piece's scratch buffer, which it empties. */
static bool add_scratch(struct trace_piece *piece, struct native_chunk_header header,
                        struct error *err)
{
    size_t size = piece->scratch.size;
    piece->scratch.size = 0;
    return add_chunk(piece, header, piece->scratch.data, size, QUICK_LEVEL, err);
}

static bool find_site_types(struct trace_writer *writer, struct error *err)
{
    const struct wire_plan *plan = writer->plan;
    writer->site_types = calloc(plan->site_count + 1, sizeof *writer->site_types);
    if (!writer->site_types)
        return fail_memory(err);
    for (uint32_t site = 0; site < plan->site_count; site++) {
        const struct wire_step *steps = plan->steps + plan->sites[site].first_step;
        for (uint32_t i = 0; i < plan->sites[site].step_count; i++)
            writer->site_types[site] |= BIT(steps[i].type);
        writer->plan_types |= writer->site_types[site];
    }
    return true;
}

static bool begin(struct trace_writer *writer, struct trace_piece *piece, struct error *err)
{
    struct native_file_header header = {.version = NATIVE_VERSION, .header_size = sizeof header};
    memcpy(header.magic, NATIVE_MAGIC, sizeof header.magic);
    header.checksum = native_file_checksum(&header);
    buffer_append(&piece->bytes, &header, sizeof header);
    if (!piece_end_part(piece, &(struct native_span){0}, err))
        return false;
    if (!writer->launch)
        return true;

    native_append_launch(writer->launch, &piece->scratch);
    if (!add_scratch(piece, (struct native_chunk_header){.kind = NATIVE_KIND_LAUNCH}, err))
        return false;
    native_append_plan(writer->plan ? writer->plan : &(struct wire_plan){0}, &piece->scratch);
    return add_scratch(piece, (struct native_chunk_header){.kind = NATIVE_KIND_PLAN}, err) &&
           (!writer->plan || find_site_types(writer, err));
}

static struct native_span bounds_of(const struct trace_writer *writer,
                                    const struct wire_batch *batch)
{
    struct native_span span = {
        .record_count = batch->record_count,
        .first_index = batch->first_index,
        .last_index = batch->first_index + batch->record_count - 1,
        .first_warp = UINT32_MAX,
    };
    const uint32_t *word = batch->words;
    while (word < batch->words + batch->word_count) {
        struct wire_run run;
        memcpy(&run, word, sizeof run);
        span.first_warp = (uint32_t)min_u64(span.first_warp, run.warp);
        span.last_warp = (uint32_t)max_u64(span.last_warp, run.warp);
        word += WIRE_RUN_WORDS;
        const uint32_t *end = word + run.event_words;
        while (word < end && span.types != writer->plan_types) {
            uint32_t site = *word - 1;
            span.types |= writer->site_types[site];
            word += writer->plan->sites[site].event_words;
        }
        word = end;
    }
    return span;
}

static bool encode(const struct trace_writer *writer, const struct wire_batch *batch,
                   struct trace_piece *piece, struct error *err)
{
    if (batch->record_count == 0)
        return true;
    struct native_chunk_header header = {
        .kind = NATIVE_KIND_EVENTS,
        .flags = NATIVE_DELTA,
        .span = bounds_of(writer, batch),
        .argument = batch->timestamp,
    };
    native_append_deltas(batch->words, batch->word_count, &piece->scratch);
    return add_scratch(piece, header, err);
}

static bool pack_lines(const struct trace_writer *writer, const struct buffer *lines,
                       const struct native_span *span, struct trace_piece *piece, struct error *err)
{
    struct native_chunk_header header = {.kind = NATIVE_KIND_LINES, .span = *span};
    return add_chunk(piece, header, lines->data, lines->size, writer->options.zstd_level, err);
}

static void note_part(struct trace_writer *writer, uint64_t offset, const struct native_span *span)
{
    struct native_index_entry entry = {.offset = offset, .span = *span};
    if ((writer->index.count + 1) * sizeof entry > NATIVE_MAX_CONTENT)
        writer->index.failed = true;
    array_push(&writer->index, entry);
}

static uint64_t trailer_bound(const struct trace_writer *writer, size_t more_parts)
{
    size_t index_size = (writer->index.count + more_parts) * sizeof(struct native_index_entry);
    return 3 * sizeof(struct native_chunk_header) + ZSTD_compressBound(NATIVE_MAX_REASON) +
           ZSTD_compressBound(index_size);
}

static bool write_chunk(struct trace_writer *writer, struct trace_piece *piece,
                        struct native_chunk_header header, const void *content, size_t size,
                        struct error *err)
{
    piece_clear(piece);
    return add_chunk(piece, header, content, size, QUICK_LEVEL, err) &&
           writer_put_parts(writer, piece, err);
}

/* On a full disk the reason matters most and the index least. Without its end chunk a file reads
   as incomplete, so that one is never written if the reason could not be. */
static bool write_trailer(struct trace_writer *writer, struct trace_piece *piece,
                          const char *incomplete, struct error *err)
{
    struct native_chunk_header reason = {.kind = NATIVE_KIND_INCOMPLETE};
    if (incomplete && !write_chunk(writer, piece, reason, incomplete,
                                   strnlen(incomplete, NATIVE_MAX_REASON), err))
        return false;

    struct native_chunk_header index = {.kind = NATIVE_KIND_INDEX, .flags = NATIVE_SKIPPABLE};
    struct native_chunk_header end = {
        .kind = NATIVE_KIND_END,
        .span.record_count = writer->records,
        .argument = writer->size,
    };
    if (writer->index.failed ||
        !write_chunk(writer, piece, index, writer->index.items,
                     writer->index.count * sizeof *writer->index.items, err))
        end.argument = 0;
    return write_chunk(writer, piece, end, NULL, 0, err);
}

static bool finish(struct trace_writer *writer, const char *incomplete, struct error *err)
{
    struct trace_piece *piece = trace_piece_new();
    bool ok = piece ? write_trailer(writer, piece, incomplete, err) : fail_memory(err);
    trace_piece_free(piece);
    return ok;
}

const struct format format_native = {
    .suffix = ".cutrace",
    .begin = begin,
    .encode = encode,
    .pack_lines = pack_lines,
    .note_part = note_part,
    .trailer_bound = trailer_bound,
    .finish = finish,
};
