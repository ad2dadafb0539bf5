#include "../support/random_trace.h"
#include "../support/scratch_file.h"

#include "base/file.h"
#include "trace/line_writer.h"
#include "trace/native_codec.h"
#include "trace/native_reader.h"
#include "trace/ndjson_encoder.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#undef fail
#include <cmocka.h>

enum {
    SEED = 54, /* a small trace that has every type of record */
    BATCHES = 3,
    FILE_LIMIT = 1 << 24,
};

static struct error err;

static struct buffer take_content(struct scratch_file *file)
{
    struct buffer content = {0};
    assert_true(file_read(file->path, FILE_LIMIT, &content, &err));
    close(file->fd);
    return content;
}

static struct buffer write_random(enum trace_format format, uint64_t seed, size_t batches,
                                  const char *incomplete)
{
    struct scratch_file file = scratch_file_new();
    struct random_trace *trace = random_trace_new(seed);
    struct trace_writer *writer =
        trace_writer_open(file.path, &(struct trace_writer_options){.format = format},
                          &trace->launch, &trace->plan, &err);
    assert_int_equal(random_trace_write(trace, writer, batches, &err), APPEND_DONE);
    assert_true(trace_writer_close(writer, incomplete, &err));
    free(trace);
    return take_content(&file);
}

static void append_chunk(const struct native_reader *reader, const struct native_chunk *chunk,
                         struct buffer *lines)
{
    if (chunk->lines) {
        buffer_append(lines, chunk->lines, chunk->lines_size);
        return;
    }
    struct ndjson_encoder encoder = {0};
    struct wire_cursor cursor;
    wire_cursor_init(&cursor, native_reader_plan(reader), native_reader_launch(reader),
                     &chunk->batch);
    for (const struct record *record; (record = wire_cursor_next(&cursor));) {
        assert_in_range(record->warp, chunk->span.first_warp, chunk->span.last_warp);
        assert_in_range(record->trace_index, chunk->span.first_index, chunk->span.last_index);
        assert_true(chunk->span.types & BIT(record->type));
        ndjson_append_record(&encoder, record, lines);
    }
}

/* What a reader made of a file. The next reading replaces it. */
static struct reading {
    size_t chunks;
    struct buffer lines;
    char incomplete[NATIVE_MAX_REASON + 1];
} reading;

static bool read_all(struct native_reader *reader)
{
    buffer_free(&reading.lines);
    reading = (struct reading){0};
    if (!reader)
        return false;
    if (native_reader_launch(reader))
        ndjson_append_metadata(native_reader_launch(reader), &reading.lines);
    struct native_chunk chunk;
    enum native_read_result result;
    for (; (result = native_reader_next(reader, &chunk, &err)) == NATIVE_READ_CHUNK;
         reading.chunks++)
        append_chunk(reader, &chunk, &reading.lines);
    const char *incomplete = native_reader_incomplete(reader);
    snprintf(reading.incomplete, sizeof reading.incomplete, "%s", incomplete ? incomplete : "");
    native_reader_close(reader);
    return result == NATIVE_READ_END;
}

/* Through a pipe, of which some bytes were taken to look at. */
static bool read_stream(const struct buffer *file, size_t size)
{
    int ends[2];
    size_t head = min_u64(size, 5);
    assert_int_equal(pipe(ends), 0);
    assert_true(size < 1 << 16 && file_write_all(ends[1], file->data + head, size - head));
    close(ends[1]);
    bool ok = read_all(native_reader_attach(ends[0], "stream", file->data, head, &err));
    close(ends[0]);
    return ok;
}

static void assert_read_the_start_of(const struct buffer *ndjson)
{
    assert_in_range(reading.lines.size, 0, ndjson->size);
    assert_int_equal(memcmp(buffer_string(&reading.lines), ndjson->data, reading.lines.size), 0);
}

static struct native_reader *open_copy(const struct buffer *content)
{
    struct scratch_file file = scratch_file_new();
    assert_true(file_write_all(file.fd, content->data, content->size));
    struct native_reader *reader = native_reader_open(file.path, &err);
    close(file.fd);
    return reader;
}

/* One trace in both formats, for each test. */
static struct buffer native;
static struct buffer ndjson;

static int write_pair(void **state)
{
    (void)state;
    native = write_random(FORMAT_NATIVE, SEED, BATCHES, NULL);
    ndjson = write_random(FORMAT_NDJSON, SEED, BATCHES, NULL);
    return 0;
}

static int free_pair(void **state)
{
    (void)state;
    buffer_free(&native);
    buffer_free(&ndjson);
    buffer_free(&reading.lines);
    return 0;
}

static void random_traces_expand_to_their_ndjson(void **state)
{
    for (uint64_t seed = 0; seed < 40; seed++) {
        free_pair(state);
        native = write_random(FORMAT_NATIVE, seed, seed, NULL);
        ndjson = write_random(FORMAT_NDJSON, seed, seed, NULL);
        assert_true(read_all(open_copy(&native)));
        assert_string_equal(buffer_string(&reading.lines), buffer_string(&ndjson));
        assert_string_equal(reading.incomplete, "");
    }
}

static void the_reason_is_kept(void **state)
{
    free_pair(state);
    native = write_random(FORMAT_NATIVE, 1, 2, "the kernel hung");
    assert_true(read_stream(&native, native.size));
    assert_int_equal(reading.chunks, 2);
    assert_string_equal(reading.incomplete, "the kernel hung");
}

static void a_cut_anywhere_keeps_the_whole_chunks(void **state)
{
    (void)state;
    size_t count;
    struct native_reader *whole = open_copy(&native);
    const struct native_index_entry *index = native_reader_index(whole, &count);
    for (size_t size = 0; size < native.size; size++) {
        assert_int_equal(read_stream(&native, size), size >= sizeof(struct native_file_header));
        if (size < sizeof(struct native_file_header))
            continue;
        assert_non_null(strstr(reading.incomplete, "cut short"));
        assert_read_the_start_of(&ndjson);
        for (size_t i = 1; i < count; i++)
            assert_int_equal(reading.chunks >= i, size >= index[i].offset);
    }
    assert_int_equal(reading.chunks, BATCHES);
    native_reader_close(whole);
}

/* A zstd frame has a few bits that mean nothing, so not every flip need be noticed. */
static void a_flipped_bit_never_changes_a_record(void **state)
{
    (void)state;
    size_t unnoticed = 0;
    for (size_t at = 0; at < native.size; at++) {
        native.data[at] ^= (char)BIT(at % 8);
        if (read_stream(&native, native.size)) {
            assert_int_equal(reading.lines.size, ndjson.size);
            unnoticed++;
        } else {
            assert_memory_equal(err.message, "stream: ", 8);
        }
        assert_read_the_start_of(&ndjson);
        native.data[at] ^= (char)BIT(at % 8);
    }
    assert_in_range(unnoticed, 0, native.size / 100);
}

static void the_index_leads_to_each_chunk(void **state)
{
    (void)state;
    size_t count;
    struct native_reader *reader = open_copy(&native);
    const struct native_index_entry *index = native_reader_index(reader, &count);
    assert_int_equal(count, BATCHES);
    while (count-- > 0) {
        struct native_chunk chunk;
        native_reader_seek(reader, &index[count]);
        assert_int_equal(native_reader_next(reader, &chunk, &err), NATIVE_READ_CHUNK);
        assert_memory_equal(&chunk.span, &index[count].span, sizeof chunk.span);
    }
    native_reader_seek(reader, &index[BATCHES - 1]);
    assert_true(read_all(reader));
    assert_int_equal(reading.chunks, 1);
    assert_string_equal(reading.incomplete, "");
}

static void looking_for_the_index_does_not_disturb_reading(void **state)
{
    (void)state;
    for (size_t cut = 0; cut < 2; cut++, native.size--) {
        size_t count;
        struct native_reader *reader = open_copy(&native);
        assert_int_equal(native_reader_index(reader, &count) == NULL, cut);
        assert_true(read_all(reader));
        assert_string_equal(buffer_string(&reading.lines), buffer_string(&ndjson));
    }
}

/* Replaces `removed` bytes at `at`. */
static void splice_in(size_t at, size_t removed, const void *bytes, size_t count)
{
    struct buffer changed = {0};
    buffer_append(&changed, native.data, at);
    buffer_append(&changed, bytes, count);
    buffer_append(&changed, native.data + at + removed, native.size - at - removed);
    buffer_free(&native);
    native = changed;
}

static void assert_refused(const char *cause)
{
    assert_false(read_stream(&native, native.size));
    if (!strstr(err.message, cause))
        fail_msg("'%s' does not say '%s'", err.message, cause);
}

static void insert_empty_chunk(uint32_t kind, uint32_t flags)
{
    struct native_chunk_header header = {.kind = kind, .flags = flags};
    header.checksum = native_chunk_checksum(&header);
    splice_in(sizeof(struct native_file_header), 0, &header, sizeof header);
}

static void later_chunks_are_skipped_or_refused(void **state)
{
    (void)state;
    insert_empty_chunk(99, NATIVE_SKIPPABLE | BIT(20));
    assert_true(read_stream(&native, native.size));
    assert_int_equal(reading.lines.size, ndjson.size);
    insert_empty_chunk(99, 0);
    assert_refused("chunk at byte 32: its kind, 99, needs a newer cutracer");
    insert_empty_chunk(NATIVE_KIND_LINES, BIT(20));
    assert_refused("its flags, 0x100000, need a newer cutracer");
    insert_empty_chunk(NATIVE_KIND_EVENTS, 0);
    assert_refused("without a plan");
}

static void set_file_header(struct native_file_header header)
{
    memcpy(header.magic, NATIVE_MAGIC, sizeof header.magic);
    header.checksum = native_file_checksum(&header);
    memcpy(native.data, &header, sizeof header);
}

static void later_features_are_ignored_or_refused(void **state)
{
    (void)state;
    splice_in(sizeof(struct native_file_header), 0, "12345678", 8);
    set_file_header(
        (struct native_file_header){.version = 1, .header_size = 40, .optional_features = 4});
    assert_true(read_stream(&native, native.size));
    assert_int_equal(reading.lines.size, ndjson.size);
    set_file_header(
        (struct native_file_header){.version = 1, .header_size = 40, .required_features = 4});
    assert_refused("features 0x4 need a newer cutracer");
    set_file_header((struct native_file_header){.version = 2, .header_size = 40});
    assert_refused("version 2 needs a newer cutracer");
}

static void a_lost_chunk_or_extra_bytes_are_noticed(void **state)
{
    (void)state;
    size_t count;
    struct native_reader *reader = open_copy(&native);
    const struct native_index_entry *index = native_reader_index(reader, &count);
    buffer_putc(&native, 0);
    assert_refused("the file goes on");
    splice_in(index[1].offset, index[2].offset - index[1].offset, NULL, 0);
    assert_refused("records were written, but the file holds");
    native_reader_close(reader);
}

static void lines_come_back_as_they_were(void **state)
{
    (void)state;
    struct scratch_file file = scratch_file_new();
    struct line_writer *writer =
        line_writer_open(file.path, &(struct trace_writer_options){.format = FORMAT_NATIVE}, &err);
    assert_true(line_writer_put(writer, "{}\n", 3, NULL, &err));
    assert_true(line_writer_put(writer, "[1]", 3, &(struct line_info){MODE_REG, 9, 70}, &err));
    assert_true(line_writer_put(writer, "[2]", 3, &(struct line_info){MODE_TMA, 4, 50}, &err));
    assert_true(line_writer_close(writer, "cut", &err));

    size_t count;
    struct native_reader *reader = native_reader_open(file.path, &err);
    const struct native_index_entry *index = native_reader_index(reader, &count);
    struct native_span spans[] = {{1, 0, UINT64_MAX, 0, UINT32_MAX, NATIVE_OTHER_LINES, 0},
                                  {2, 50, 70, 4, 9, BIT(MODE_REG) | BIT(MODE_TMA), 0}};
    assert_int_equal(count, COUNT_OF(spans));
    for (size_t i = 0; i < COUNT_OF(spans); i++)
        assert_memory_equal(&index[i].span, &spans[i], sizeof spans[i]);
    assert_null(native_reader_plan(reader));
    assert_true(read_all(reader));
    assert_string_equal(buffer_string(&reading.lines), "{}\n[1]\n[2]\n");
    assert_string_equal(reading.incomplete, "cut");
    close(file.fd);
}

/* Never write the native files again: they stand for the ones that users have. */
static void version_1_files_still_open(void **state)
{
    static const char *const samples[][2] = {
        {TEST_DATA "/formats/version1.cutrace", TEST_DATA "/formats/version1.ndjson"},
        {TEST_DATA "/formats/version1_lines.cutrace",
         TEST_DATA "/formats/reference_records.ndjson"},
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        free_pair(state);
        assert_true(read_all(native_reader_open(samples[i][0], &err)));
        assert_true(file_read(samples[i][1], FILE_LIMIT, &ndjson, &err));
        assert_string_equal(buffer_string(&reading.lines), buffer_string(&ndjson));
        assert_string_equal(reading.incomplete, "");
    }
}

#define WITH_PAIR(test) cmocka_unit_test_setup_teardown(test, write_pair, free_pair)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_PAIR(random_traces_expand_to_their_ndjson),
        WITH_PAIR(the_reason_is_kept),
        WITH_PAIR(a_cut_anywhere_keeps_the_whole_chunks),
        WITH_PAIR(a_flipped_bit_never_changes_a_record),
        WITH_PAIR(the_index_leads_to_each_chunk),
        WITH_PAIR(looking_for_the_index_does_not_disturb_reading),
        WITH_PAIR(later_chunks_are_skipped_or_refused),
        WITH_PAIR(later_features_are_ignored_or_refused),
        WITH_PAIR(a_lost_chunk_or_extra_bytes_are_noticed),
        WITH_PAIR(lines_come_back_as_they_were),
        WITH_PAIR(version_1_files_still_open),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
