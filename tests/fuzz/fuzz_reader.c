/* Puts an NDJSON, Zstd or text trace through the reader and all that stands on it. */
#include "../support/fuzz_file.h"

#include "analysis/run.h"
#include "base/json/scan.h"
#include "compare/compare.h"
#include "compare/validate.h"
#include "query/digest.h"
#include "query/query.h"
#include "query/warp_summary.h"

static void require_json(struct buffer *text)
{
    for (size_t i = 0; i < text->size; i++)
        text->data[i] = text->data[i] == '\n' ? ' ' : text->data[i];
    if (!scan_value(text))
        abort();
    text->size = 0;
}

/* A valid trace must be readable, and equal to itself, unless it is empty or incomplete. */
static void validate_and_compare(const char *path, struct buffer *json)
{
    struct error err;
    struct validation validation;
    struct comparison comparison = {0};
    if (validate_trace(path, NULL, &validation, &err)) {
        validation_append_json(&validation, json);
        struct trace_reader *readers[] = {trace_reader_open(path, NULL, &err),
                                          trace_reader_open(path, NULL, &err)};
        bool was_read = compare_warps(readers, true, &comparison, &err);
        bool is_excused =
            !was_read && (validation.errors.count > 0 || strstr(err.message, "kernel events"));
        size_t remarks =
            was_read ? (validation.record_count == 0) + 2 * !!trace_reader_incomplete(readers[0])
                     : 0;
        if (was_read ? comparison.differences.count > remarks : !is_excused)
            abort();
        trace_reader_close(readers[0]);
        trace_reader_close(readers[1]);
        require_json(json);
    }
    comparison_free(&comparison);
    validation_free(&validation);
}

static void run_query(struct query *query, size_t variant)
{
    static const char *const groups[] = {"warp", "sass", "cta"};
    query->style.format = variant % 4;
    query->from_end = variant / 4 % 2;
    if (variant / 8 % 4 > 0) {
        query->group_by = span_of(groups[variant / 8 % 4 - 1]);
        query->counts = variant / 32 % 2;
    }
    struct error err;
    char *printed;
    size_t size;
    uint64_t count;
    FILE *out = open_memstream(&printed, &size);
    query_run(query, out, &count, &err);
    fclose(out);
    free(printed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *path = fuzz_file(data, size);
    struct error err;
    struct buffer json = {0};
    struct buffer text = {0};
    validate_and_compare(path, &json);

    struct query query = {.limit = 3, .top = QUERY_ALL};
    trace_files_add(&query.files, (char *[]){path, NULL}, &err);
    run_query(&query, size);
    if (digest_traces(&query.files, NULL, 3, &json, &err))
        digest_append_text(&json, &text, &err);

    struct report report = {0};
    analysis_run_file(size % 2 ? ANALYSIS_DEADLOCK : ANALYSIS_FLIGHT_RECORDER, path,
                      &(struct trace_reader_options){0}, false, &report, &err);
    report_free(&report);

    trace_files_free(&query.files);
    buffer_free(&json);
    buffer_free(&text);
    return 0;
}
