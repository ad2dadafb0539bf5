/* Writes a long trace by repeating the events of a native recording, for bench/arrow.py.
 *
 *   bench_repeat_trace RECORDING MODE RECORDS OUTPUT */
#include "trace/convert.h"
#include "trace/native_reader.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    BATCH_BYTES = 1 << 20,
    ZSTD_LEVEL = 3,
};

static uint32_t mode_named(const char *name)
{
    for (enum mode mode = 0; mode < MODE_COUNT; mode++) {
        if (strcmp(name, mode_names[mode]) == 0)
            return BIT(mode);
    }
    return 0;
}

static bool write_batches(struct trace_writer *writer, struct wire_batch batch, uint64_t records,
                          struct error *err)
{
    struct trace_piece *piece = trace_piece_new();
    bool ok = piece || fail_memory(err);
    for (; ok && batch.first_index < records; batch.first_index += batch.record_count) {
        ok = trace_writer_encode(writer, &batch, piece, err) &&
             trace_writer_append(writer, piece, err) == APPEND_DONE;
    }
    trace_piece_free(piece);
    return ok;
}

static bool repeat(struct native_reader *reader, char **args, struct error *err)
{
    struct native_chunk chunk;
    struct wire_plan plan;
    struct trace_launch launch = *native_reader_launch(reader);
    struct trace_kernel kernel = *launch.kernel;
    kernel.modes = mode_named(args[0]);
    launch.kernel = &kernel;
    if (native_reader_next(reader, &chunk, err) != NATIVE_READ_CHUNK ||
        !wire_plan_narrow(native_reader_plan(reader), kernel.modes, &plan, err))
        return false;

    struct buffer words = {0};
    while (words.size < BATCH_BYTES && !words.failed)
        buffer_append(&words, chunk.batch.words, chunk.batch.word_count * sizeof(uint32_t));
    struct wire_batch batch = {
        .words = (const uint32_t *)words.data,
        .word_count = words.size / sizeof(uint32_t),
        .timestamp = chunk.batch.timestamp,
    };
    struct wire_cursor cursor;
    wire_cursor_init(&cursor, &plan, &launch, &batch);
    while (wire_cursor_next(&cursor))
        batch.record_count++;

    struct trace_writer_options options = {format_of_name(args[2]), ZSTD_LEVEL, 0};
    struct trace_writer *writer = NULL;
    bool ok = (batch.record_count > 0 || fail(err, "the recording has no %s", args[0])) &&
              (writer = trace_writer_open(args[2], &options, &launch, &plan, err)) &&
              write_batches(writer, batch, strtoull(args[1], NULL, 10), err);
    ok = writer && trace_writer_close(writer, NULL, err) && ok;
    buffer_free(&words);
    free((void *)plan.sites);
    free((void *)plan.steps);
    return ok;
}

int main(int argc, char **argv)
{
    struct error err = {"usage: bench_repeat_trace RECORDING MODE RECORDS OUTPUT"};
    struct native_reader *reader = argc == 5 ? native_reader_open(argv[1], &err) : NULL;
    bool ok = reader && native_reader_launch(reader) && repeat(reader, argv + 2, &err);
    native_reader_close(reader);
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    return !ok;
}
