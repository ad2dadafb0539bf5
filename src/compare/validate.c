#include "compare/validate.h"

#include "base/json/writer.h"
#include "base/util.h"
#include "compare/warp_endings.h"
#include "run/trace_files.h"
#include "trace/schema.h"

#include <inttypes.h>

enum {
    MAX_ERRORS = 10,
    MAX_ERRORS_IN_A_LINE = 3,
};

static void check_entry(struct trace_reader *reader, struct validation *result)
{
    enum entry_kind kind = trace_reader_kind(reader);
    if ((kind == ENTRY_RECORD || kind == ENTRY_LAUNCH_EVENT) && result->record_count++ == 0) {
        struct span type = trace_reader_field(reader, span_of("type"));
        buffer_append(&result->message_type, type.text, type.size);
    }
    if (result->format == FORMAT_TEXT || trace_reader_passed_screen(reader) ||
        result->errors.count >= MAX_ERRORS)
        return;
    size_t most = min_u64(MAX_ERRORS_IN_A_LINE, MAX_ERRORS - result->errors.count);
    schema_explain(trace_reader_fields(reader), trace_reader_line_number(reader), most,
                   &result->errors);
}

static void check_ending(const struct trace_reader *reader, const struct warp_endings *endings,
                         const struct trace_reader_options *options, struct validation *result)
{
    struct error evidence;
    const char *incomplete = trace_reader_incomplete(reader);
    enum trace_ending ending = incomplete ? ENDING_EARLY : warp_endings_judge(endings, &evidence);
    if (ending == ENDING_EARLY)
        messages_add(&result->errors, "The trace is incomplete: %s",
                     incomplete ? incomplete : evidence.message);
    else if (ending == ENDING_DOUBTFUL)
        trace_warn(options, "%s ended early, unless --ctas or --warps narrowed it: %s",
                   trace_reader_name(reader), evidence.message);
}

/* Reads on after the last error that is reported, so as to count the records. Fails only if memory
   runs out, which says nothing of the trace. */
static bool check_entries(struct trace_reader *reader, bool is_known_to_end,
                          const struct trace_reader_options *options, struct validation *result)
{
    struct warp_endings endings = {0};
    bool is_empty = true;
    bool has_memory = true;
    enum read_result step = READ_ENTRY;
    while (has_memory && (step == READ_ENTRY || step == READ_BAD_LINE)) {
        struct error cause;
        step = trace_reader_next(reader, &cause);
        is_empty &= step == READ_END;
        if (step == READ_ENTRY && !is_known_to_end)
            warp_endings_add(&endings, reader);
        if (step == READ_ENTRY)
            check_entry(reader, result);
        else if (step != READ_END && span_ends_with(span_of(cause.message), "out of memory"))
            has_memory = false;
        else if (step != READ_END && result->errors.count < MAX_ERRORS)
            messages_add(&result->errors, "Line %" PRIu64 ": %s", trace_reader_line_number(reader),
                         cause.message);
    }
    if (is_empty)
        messages_add(&result->errors, "No trace records found in the file");
    else if (has_memory && result->errors.count == 0)
        check_ending(reader, &endings, options, result);
    warp_endings_free(&endings);
    return has_memory && !result->errors.text.failed && !result->message_type.failed;
}

static bool check_listed(const struct trace_files *files,
                         const struct trace_reader_options *options, struct validation *result,
                         struct error *err)
{
    struct trace_reader_options strict = trace_files_options(files, 0, options);
    strict.as_stored = true;
    strict.screen = schema_accepts;
    strict.warn = NULL; /* that it is incomplete is an error here */
    struct trace_reader *reader = trace_reader_open(trace_files_at(files, 0), &strict, err);
    if (!reader)
        return false;

    result->format = trace_reader_format(reader);
    result->is_zstd = trace_reader_is_zstd(reader);
    bool has_memory = check_entries(reader, trace_files_has_ended(files, 0), options, result);
    result->file_size = trace_reader_size(reader);
    trace_reader_close(reader);
    return has_memory || fail_memory(err);
}

bool validate_trace(const char *path, const struct trace_reader_options *options,
                    struct validation *result, struct error *err)
{
    *result = (struct validation){0};
    struct trace_files files = {0};
    bool ok = trace_files_add_one(&files, path, err) && check_listed(&files, options, result, err);
    trace_files_free(&files);
    return ok;
}

void validation_free(struct validation *result)
{
    buffer_free(&result->message_type);
    messages_free(&result->errors);
}

void validation_append_json(const struct validation *result, struct buffer *json)
{
    json_open_object(json, NULL);
    json_put_bool(json, "valid", result->errors.count == 0);
    json_put_unsigned(json, "record_count", result->record_count);
    json_put_unsigned(json, "file_size", result->file_size);
    if (result->format != FORMAT_TEXT) {
        json_put_string(json, "compression", validation_compression(result));
        json_put_value(json, "message_type", span_of_buffer(&result->message_type));
    }
    messages_append_json(&result->errors, "errors", json);
    json_close_object(json);
}

const char *validation_compression(const struct validation *result)
{
    if (result->format == FORMAT_CLP)
        return "clp";
    return result->is_zstd || result->format == FORMAT_NATIVE ? "zstd" : "none";
}
