#include "../support/random_trace.h"
#include "../support/scratch_file.h"

#include "base/file.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>
#include <zstd.h>

#undef fail
#include <cmocka.h>

enum {
    THREADS = 3,
    LARGE_BATCH = 200, /* random batches joined into one */
    MEBIBYTE = 1 << 20,
};

static struct error err;

struct job {
    pthread_t thread;
    const struct trace_writer *writer;
    struct buffer words;
    struct wire_batch batch;
    struct trace_piece *piece;
    bool ok;
};

static void *encode(void *argument)
{
    struct job *job = argument;
    struct error ignored;
    job->ok = trace_writer_encode(job->writer, &job->batch, job->piece, &ignored);
    return NULL;
}

static void start_job(struct job *job, struct random_trace *trace,
                      const struct trace_writer *writer)
{
    *job = (struct job){.writer = writer, .piece = trace_piece_new()};
    job->batch.first_index = trace->batch.first_index + trace->batch.record_count;
    for (size_t i = 0; i < LARGE_BATCH; i++) {
        const struct wire_batch *batch = random_batch(trace);
        buffer_append(&job->words, batch->words, batch->word_count * sizeof *batch->words);
        job->batch.word_count += batch->word_count;
        job->batch.record_count += batch->record_count;
    }
    job->batch.words = (const uint32_t *)job->words.data;
    assert_int_equal(pthread_create(&job->thread, NULL, encode, job), 0);
}

static struct buffer write_on_threads(enum trace_format format)
{
    struct scratch_file file = scratch_file_new();
    struct random_trace *trace = random_trace_new(7);
    struct trace_writer_options options = {.format = format, .zstd_level = 1};
    struct trace_writer *writer =
        trace_writer_open(file.path, &options, &trace->launch, &trace->plan, &err);

    struct job jobs[THREADS];
    for (struct job *job = jobs; job < jobs + THREADS; job++)
        start_job(job, trace, writer);
    for (struct job *job = jobs; job < jobs + THREADS; job++) {
        pthread_join(job->thread, NULL);
        assert_true(job->ok);
        assert_int_equal(trace_writer_append(writer, job->piece, &err), APPEND_DONE);
        assert_int_equal(trace_writer_records(writer),
                         job->batch.first_index + job->batch.record_count);
        trace_piece_free(job->piece);
        buffer_free(&job->words);
    }

    struct buffer content = {0};
    assert_true(file_read(file.path, SIZE_MAX, &content, &err));
    assert_int_equal(content.size, trace_writer_size(writer));
    assert_true(trace_writer_close(writer, NULL, &err));
    free(trace);
    close(file.fd);
    return content;
}

static void large_batches_become_frames_of_about_a_mebibyte(void **state)
{
    (void)state;
    struct buffer ndjson = write_on_threads(FORMAT_NDJSON);
    struct buffer zstd = write_on_threads(FORMAT_ZSTD);
    static char lines[MEBIBYTE + MEBIBYTE / 100];
    size_t matched = 0;
    size_t frames = 0;
    for (size_t at = 0; at < zstd.size; frames++) {
        size_t frame_size = ZSTD_findFrameCompressedSize(zstd.data + at, zstd.size - at);
        size_t size = ZSTD_decompress(lines, sizeof lines, zstd.data + at, frame_size);
        assert_in_range(size, 1, ndjson.size - matched);
        assert_int_equal(memcmp(lines, ndjson.data + matched, size), 0);
        assert_int_equal(lines[size - 1], '\n');
        matched += size;
        at += frame_size;
    }
    assert_int_equal(matched, ndjson.size);
    assert_true(frames > 1 + THREADS);
    buffer_free(&ndjson);
    buffer_free(&zstd);
}

static void a_writer_at_its_limit_takes_nothing_more(void **state)
{
    (void)state;
    struct random_trace *trace = random_trace_new(1);
    struct trace_writer_options options = {.format = FORMAT_TEXT, .size_limit = 100000};
    struct trace_writer *writer =
        trace_writer_open("/dev/null", &options, &trace->launch, &trace->plan, &err);
    assert_int_equal(random_trace_write(trace, writer, 100, &err), APPEND_OVER_LIMIT);
    uint64_t size = trace_writer_size(writer);
    for (size_t i = 0; i < 100; i++)
        assert_int_equal(random_trace_write(trace, writer, 1, &err), APPEND_OVER_LIMIT);
    assert_int_equal(trace_writer_size(writer), size);
    assert_true(trace_writer_close(writer, NULL, &err));
    free(trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(large_batches_become_frames_of_about_a_mebibyte),
        cmocka_unit_test(a_writer_at_its_limit_takes_nothing_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
