/* Large NDJSON files in memory, whose pieces are placed first and filled later. */
#include "../support/random_trace.h"

#include "trace/reader.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#undef fail
#include <cmocka.h>

enum {
    JOINED_BATCHES = 200,
};

static struct error err;

/* Holds one piece over and over, and is just long enough for gaps. */
struct large_file {
    int fd;
    char path[32];
    struct random_trace *trace;
    struct trace_writer *writer;
    struct trace_piece *piece;
};

static void encode_large_piece(struct large_file *file)
{
    struct buffer words = {0};
    struct wire_batch joined = {0};
    for (size_t i = 0; i < JOINED_BATCHES; i++) {
        const struct wire_batch *batch = random_batch(file->trace);
        buffer_append(&words, batch->words, batch->word_count * sizeof *batch->words);
        joined.word_count += batch->word_count;
        joined.record_count += batch->record_count;
    }
    joined.words = (const uint32_t *)words.data;
    assert_true(trace_writer_encode(file->writer, &joined, file->piece, &err));
    buffer_free(&words);
}

static struct gap place(const struct large_file *file)
{
    struct gap gap = {0};
    assert_int_equal(trace_writer_place(file->writer, file->piece, &gap, &err), APPEND_DONE);
    return gap;
}

static int set_up(void **state)
{
    static struct large_file file;
    file = (struct large_file){
        .fd = memfd_create("large", MFD_ALLOW_SEALING),
        .trace = random_trace_new(7),
        .piece = trace_piece_new(),
    };
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    struct trace_writer_options options = {.format = FORMAT_NDJSON};
    file.writer =
        trace_writer_open(file.path, &options, &file.trace->launch, &file.trace->plan, &err);
    encode_large_piece(&file);
    while (trace_writer_size(file.writer) < GAPS_START)
        assert_null(place(&file).gaps);
    *state = &file;
    return 0;
}

static int tear_down(void **state)
{
    struct large_file *file = *state;
    assert_true(trace_writer_close(file->writer, NULL, &err));
    trace_piece_free(file->piece);
    free(file->trace);
    return close(file->fd);
}

static void assert_reads(const struct large_file *file, uint64_t records, bool is_cut)
{
    struct trace_reader *reader = trace_reader_open(file->path, NULL, &err);
    uint64_t entries = 0;
    enum read_result result;
    while ((result = trace_reader_next(reader, &err)) == READ_ENTRY)
        entries++;
    assert_int_equal(result, READ_END);
    assert_int_equal(entries, 1 + records);
    assert_int_equal(trace_reader_incomplete(reader) != NULL, is_cut);
    trace_reader_close(reader);
}

static void a_reader_stops_at_the_first_unfilled_gap(void **state)
{
    const struct large_file *file = *state;
    struct gap first = place(file);
    struct gap second = place(file);
    gap_fill(&second);
    assert_reads(file, first.records_before, true);

    assert_int_equal(pwrite(file->fd, first.bytes, 10, (off_t)first.offset), 10);
    assert_reads(file, first.records_before, true);

    gap_fill(&first);
    assert_reads(file, trace_writer_records(file->writer), false);
}

static void gaps_and_plain_writes_mix_across_windows(void **state)
{
    const struct large_file *file = *state;
    while (trace_writer_size(file->writer) < GAPS_START + GAPS_REACH + GAP_WINDOW_BYTES) {
        struct gap gap = place(file);
        assert_non_null(gap.gaps);
        gap_fill(&gap);
        assert_int_equal(trace_writer_append(file->writer, file->piece, &err), APPEND_DONE);
    }
    assert_reads(file, trace_writer_records(file->writer), false);

    /* No gap can lie this far back, so a zero there is damage. */
    assert_int_equal(pwrite(file->fd, "", 1, GAPS_START + 1), 1);
    struct trace_reader *reader = trace_reader_open(file->path, NULL, &err);
    enum read_result result;
    do
        result = trace_reader_next(reader, &err);
    while (result == READ_ENTRY);
    assert_int_equal(result, READ_BAD_LINE);
    trace_reader_close(reader);
}

static void a_gap_that_cannot_be_filled_is_taken_back(void **state)
{
    const struct large_file *file = *state;
    struct gap lost = place(file);
    assert_int_equal(ftruncate(file->fd, (off_t)(lost.offset + lost.size / 2)), 0);
    assert_int_equal(fcntl(file->fd, F_ADD_SEALS, F_SEAL_GROW), 0);
    gap_fill(&lost);

    assert_int_equal(trace_writer_settle(file->writer, &err), APPEND_FAILED);
    assert_int_equal(trace_writer_append(file->writer, file->piece, &err), APPEND_FAILED);
    assert_int_equal(trace_writer_size(file->writer), lost.offset);
    assert_int_equal(trace_writer_records(file->writer), lost.records_before);
    assert_reads(file, lost.records_before, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_reader_stops_at_the_first_unfilled_gap, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(gaps_and_plain_writes_mix_across_windows, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_gap_that_cannot_be_filled_is_taken_back, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
