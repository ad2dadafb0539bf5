#include "query/validate.h"

#include "base/util.h"
#include "query/schema.h"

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

/* Reads on after the last error that is reported, so as to count the records. */
static void check_entries(struct trace_reader *reader, struct validation *result)
{
    bool is_empty = true;
    enum read_result step = READ_ENTRY;
    while (step == READ_ENTRY || step == READ_BAD_LINE) {
        struct error cause;
        step = trace_reader_next(reader, &cause);
        is_empty &= step == READ_END;
        if (step == READ_ENTRY)
            check_entry(reader, result);
        else if (step != READ_END && result->errors.count < MAX_ERRORS)
            messages_add(&result->errors, "Line %" PRIu64 ": %s", trace_reader_line_number(reader),
                         cause.message);
    }
    if (is_empty)
        messages_add(&result->errors, "No trace records found in the file");
}

bool validate_trace(const char *path, const struct trace_reader_options *options,
                    struct validation *result, struct error *err)
{
    *result = (struct validation){0};
    struct trace_reader_options strict = options ? *options : (struct trace_reader_options){0};
    strict.as_stored = true;
    strict.screen = schema_accepts;
    struct trace_reader *reader = trace_reader_open(path, &strict, err);
    if (!reader)
        return false;

    result->format = trace_reader_format(reader);
    result->is_zstd = trace_reader_is_zstd(reader);
    check_entries(reader, result);
    result->file_size = trace_reader_size(reader);
    trace_reader_close(reader);
    return true;
}

void validation_free(struct validation *result)
{
    buffer_free(&result->message_type);
    messages_free(&result->errors);
}

void validation_append_json(const struct validation *result, struct buffer *json)
{
    buffer_printf(json, "{\"valid\":%s,\"record_count\":%" PRIu64 ",\"file_size\":%" PRIu64,
                  result->errors.count == 0 ? "true" : "false", result->record_count,
                  result->file_size);
    if (result->format != FORMAT_TEXT) {
        struct span type = span_of_buffer(&result->message_type);
        buffer_printf(json, ",\"compression\":\"%s\"", validation_compression(result));
        field_append((struct field){span_of("message_type"), type.size ? type : span_of("null")},
                     json);
    }
    buffer_puts(json, ",\"errors\":");
    messages_append_json(&result->errors, json);
    buffer_putc(json, '}');
}

const char *validation_compression(const struct validation *result)
{
    if (result->format == FORMAT_CLP)
        return "clp";
    return result->is_zstd || result->format == FORMAT_NATIVE ? "zstd" : "none";
}
