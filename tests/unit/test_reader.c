#include "../support/random_trace.h"
#include "../support/scratch_file.h"

#include "query/filter.h"
#include "trace/ndjson_encoder.h"
#include "trace/reader.h"
#include "trace/text_encoder.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#undef fail
#include <cmocka.h>

enum {
    BATCHES = 150, /* enough for threads to be started */
};

static struct scratch_file store(uint64_t seed, enum trace_format format)
{
    struct scratch_file file = scratch_file_new();
    struct error err;
    struct random_trace *trace = random_trace_new(seed);
    struct trace_writer_options options = {.format = format, .zstd_level = 1};
    struct trace_writer *writer =
        trace_writer_open(file.path, &options, &trace->launch, &trace->plan, &err);
    assert_non_null(writer);
    assert_int_equal(random_trace_write(trace, writer, BATCHES, &err), APPEND_DONE);
    assert_true(trace_writer_close(writer, NULL, &err));
    free(trace);
    return file;
}

/* Two records are the same to a format if it encodes them alike. */
static const char *encode(enum trace_format format, const struct record *record, struct buffer *out)
{
    struct ndjson_encoder encoder = {0};
    out->size = 0;
    if (format == FORMAT_TEXT)
        text_append_record(record, "", out);
    else
        ndjson_append_record(&encoder, record, out);
    return buffer_string(out);
}

static void expect_records(struct trace_reader *reader, struct random_trace *trace,
                           enum trace_format format)
{
    struct error err = {0};
    struct buffer texts[2] = {0};
    const struct record *record = NULL;
    for (size_t batch = 0; batch < BATCHES; batch++) {
        struct wire_cursor cursor;
        wire_cursor_init(&cursor, &trace->plan, &trace->launch, random_batch(trace));
        while (wire_cursor_next(&cursor)) {
            if (trace_reader_next_record(reader, &record, &err) != READ_ENTRY)
                fail_msg("%s", err.message);
            assert_string_equal(encode(format, record, &texts[0]),
                                encode(format, &cursor.record, &texts[1]));

            const char *sass = trace->instructions[cursor.record.opcode_id].sass;
            assert_true(span_is(value_text(trace_reader_field(reader, span_of("sass")), texts),
                                sass ? sass : ""));
        }
    }
    assert_int_equal(trace_reader_next(reader, &err), READ_END);
    assert_null(trace_reader_incomplete(reader));
    buffer_free(&texts[0]);
    buffer_free(&texts[1]);
}

static void expect_launch(const struct trace_launch *got, const struct trace_launch *wanted)
{
    struct buffer texts[2] = {0};
    ndjson_append_metadata(got, &texts[0]);
    ndjson_append_metadata(wanted, &texts[1]);
    assert_string_equal(buffer_string(&texts[0]), buffer_string(&texts[1]));
    assert_true(got->context == wanted->context && got->launch_id == wanted->launch_id);
    buffer_free(&texts[0]);
    buffer_free(&texts[1]);
}

static void every_format_gives_back_the_typed_records(void **state)
{
    (void)state;
    static const enum trace_format formats[] = {FORMAT_NDJSON, FORMAT_ZSTD, FORMAT_TEXT,
                                                FORMAT_NATIVE};
    for (uint64_t seed = 0; seed < 3 * COUNT_OF(formats); seed++) {
        enum trace_format format = formats[seed % COUNT_OF(formats)];
        struct scratch_file file = store(seed, format);
        struct random_trace *trace = random_trace_new(seed);
        struct error err;
        struct trace_reader *reader = trace_reader_open(file.path, NULL, &err);
        assert_non_null(reader);
        assert_int_equal(trace_reader_format(reader), format);

        expect_records(reader, trace, format);
        if (format != FORMAT_TEXT)
            expect_launch(trace_reader_launch(reader), &trace->launch);
        trace_reader_close(reader);
        free(trace);
        close(file.fd);
    }
}

static bool filter_wants(void *filter, const struct native_span *span)
{
    return filter_may_match(filter, span);
}

static struct span get_field(void *reader, struct span name)
{
    return trace_reader_field(reader, name);
}

struct search {
    size_t read;
    size_t matched;
};

static struct search search(const char *path, const char *expression, bool may_skip)
{
    struct error err;
    struct filter filter = {0};
    assert_true(filter_add(&filter, expression, &err));
    struct trace_reader_options options = {.wants_chunk = may_skip ? filter_wants : NULL,
                                           .context = &filter};
    struct trace_reader *reader = trace_reader_open(path, &options, &err);
    struct search result = {0};
    for (; trace_reader_next(reader, &err) == READ_ENTRY; result.read++)
        result.matched += filter_matches(&filter, get_field, reader);
    assert_string_equal(err.message, "");
    trace_reader_close(reader);
    filter_free(&filter);
    return result;
}

static void the_index_skips_chunks_but_no_match(void **state)
{
    (void)state;
    static const char *const expressions[] = {
        "trace_index=700", "trace_index<30;warp!=5",      "trace_index={3,900..950}", "warp<=3000",
        "warp>93000",      "trace_index>=1000;type~^mem",
    };
    struct scratch_file file = store(1, FORMAT_NATIVE);
    for (size_t i = 0; i < COUNT_OF(expressions); i++) {
        struct search whole = search(file.path, expressions[i], false);
        struct search skipping = search(file.path, expressions[i], true);
        assert_true(whole.matched > 0);
        assert_int_equal(skipping.matched, whole.matched);
        assert_true(skipping.read < whole.read * 2 / 3);
    }
    close(file.fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_gives_back_the_typed_records),
        cmocka_unit_test(the_index_skips_chunks_but_no_match),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
