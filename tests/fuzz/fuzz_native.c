/* Reads a native trace and encodes its records. Checksums would stop nearly every mutation, so the
 * mutator changes one chunk's content or header and then packs the chunk up again. */
#include "base/file.h"
#include "trace/native_codec.h"
#include "trace/native_reader.h"
#include "trace/ndjson_encoder.h"
#include "trace/text_encoder.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

enum {
    MAX_CHUNKS = 32,
    MAX_CONTENT = 1 << 16,
    MAX_RECORDS = 200,
};

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

static void encode_batch(const struct native_reader *reader, const struct wire_batch *batch,
                         struct buffer *out)
{
    const struct trace_launch *launch = native_reader_launch(reader);
    struct ndjson_encoder encoder = {0};
    struct wire_cursor cursor;
    wire_cursor_init(&cursor, native_reader_plan(reader), launch, batch);
    for (size_t i = 0; i < MAX_RECORDS && wire_cursor_next(&cursor); i++) {
        const struct record *record = &cursor.record;
        out->size = 0;
        ndjson_append_record(&encoder, record, out);
        text_append_record(record, launch->kernel->instructions[record->opcode_id].sass, out);
    }
}

static void read_trace(struct native_reader *reader)
{
    struct error err;
    struct buffer out = {0};
    struct native_chunk chunk;
    if (native_reader_launch(reader))
        ndjson_append_metadata(native_reader_launch(reader), &out);
    size_t count;
    const struct native_index_entry *index = native_reader_index(reader, &count);
    while (native_reader_next(reader, &chunk, &err) == NATIVE_READ_CHUNK) {
        if (chunk.lines)
            buffer_append(&out, chunk.lines, chunk.lines_size);
        else
            encode_batch(reader, &chunk.batch, &out);
    }
    for (size_t i = 0; i < count && i < MAX_CHUNKS; i++) {
        native_reader_seek(reader, &index[i]);
        native_reader_next(reader, &chunk, &err);
    }
    buffer_free(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    int fd = memfd_create("trace", 0);
    file_write_all(fd, data, size);
    struct native_reader *reader = native_reader_attach(fd, "input", data, size, &err);
    if (reader)
        read_trace(reader);
    native_reader_close(reader);
    close(fd);
    return 0;
}

/* Returns how many whole chunks there are. `offsets` gets the start of each, and the last's end. */
static size_t find_chunks(const uint8_t *data, size_t size, size_t offsets[MAX_CHUNKS + 1])
{
    struct native_chunk_header header;
    size_t count = 0;
    offsets[0] = sizeof(struct native_file_header);
    for (; count < MAX_CHUNKS && offsets[count] + sizeof header <= size; count++) {
        memcpy(&header, data + offsets[count], sizeof header);
        offsets[count + 1] = offsets[count] + sizeof header + header.stored_size;
        if (offsets[count + 1] > size)
            break;
    }
    return count;
}

/* Returns the size of the new chunk. */
static size_t mutate_chunk(const uint8_t *chunk, bool in_header, uint8_t *mutant, size_t room)
{
    static uint32_t content[MAX_CONTENT / sizeof(uint32_t)];
    struct native_chunk_header header;
    memcpy(&header, chunk, sizeof header);
    size_t size = ZSTD_decompress(content, MAX_CONTENT, chunk + sizeof header, header.stored_size);
    size = ZSTD_isError(size) ? 0 : size;
    if (header.flags & NATIVE_DELTA)
        native_undo_deltas(content, size / sizeof *content);
    header.flags &= ~(uint32_t)NATIVE_DELTA;

    if (in_header)
        LLVMFuzzerMutate((uint8_t *)&header, sizeof header, sizeof header);
    else
        size = LLVMFuzzerMutate((uint8_t *)content, size, size > 0 ? size : sizeof *content);
    header.content_size = size;
    header.stored_size =
        ZSTD_compress(mutant + sizeof header, room - sizeof header, content, size, 1);
    header.checksum = native_chunk_checksum(&header);
    memcpy(mutant, &header, sizeof header);
    return sizeof header + header.stored_size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    static uint8_t mutant[2 * MAX_CONTENT];
    size_t offsets[MAX_CHUNKS + 1];
    size_t count = find_chunks(data, size, offsets);
    unsigned choice = seed % 8;
    if (count == 0 || choice == 0)
        return LLVMFuzzerMutate(data, size, max_size);

    const size_t *bounds = &offsets[seed / 8 % count];
    size_t length = mutate_chunk(data + bounds[0], choice == 1, mutant, sizeof mutant);
    size_t rest = size - bounds[1];
    if (bounds[0] + length + rest > max_size)
        return size;
    memmove(data + bounds[0] + length, data + bounds[1], rest);
    memcpy(data + bounds[0], mutant, length);
    return bounds[0] + length + rest;
}
