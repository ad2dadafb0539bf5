#include "trace/convert.h"

#include "base/file.h"
#include "base/json/writer.h"
#include "base/util.h"
#include "trace/line_writer.h"
#include "trace/text_encoder.h"

#include <errno.h>
#include <stdio.h>

struct conversion {
    struct trace_reader *reader;
    struct line_writer *writer; /* NULL for standard output */
    enum trace_format format;
    struct buffer line;
    struct buffer sass;
};

enum trace_format format_of_name(const char *path)
{
    struct span name = span_of(path);
    name.size -= span_ends_with(name, "/");
    for (enum trace_format format = 0; format < FORMAT_NONE; format++) {
        if (span_ends_with(name, trace_format_suffix(format)))
            return format;
    }
    return FORMAT_NONE;
}

static bool put(struct conversion *conversion, struct span line, const struct line_info *info,
                struct error *err)
{
    if (conversion->line.failed || conversion->sass.failed)
        return fail_memory(err);
    if (conversion->writer)
        return line_writer_put(conversion->writer, line.text, line.size, info, err);
    fwrite(line.text, 1, line.size, stdout);
    if (conversion->format != FORMAT_TEXT)
        putchar('\n');
    return !ferror(stdout) || fail(err, "standard output: %s", strerror(errno));
}

static bool put_text_block(struct conversion *conversion, struct error *err)
{
    struct trace_reader *reader = conversion->reader;
    if (trace_reader_kind(reader) == ENTRY_METADATA)
        return true;
    const struct record *record = trace_reader_record(reader, err);
    if (!record)
        return false;

    conversion->sass.size = conversion->line.size = 0;
    value_append_text(trace_reader_field(reader, span_of("sass")), &conversion->sass);
    text_append_record(record, buffer_string(&conversion->sass), &conversion->line);
    return put(conversion, span_of_buffer(&conversion->line), NULL, err);
}

/* Adds the fields that NDJSON requires and text does not hold. */
static struct span complete_text_record(struct conversion *conversion)
{
    static const char *const required[][2] = {
        {"grid_launch_id", "0"},
        {"opcode_id", "0"},
        {"pc", "\"0x0\""},
        {"timestamp", "0"},
    };
    struct fields fields = trace_reader_fields(conversion->reader);
    struct buffer *line = &conversion->line;
    line->size = 0;
    json_open_object(line, NULL);
    for (size_t i = 0; i < fields.count; i++)
        json_put_field(line, fields.items[i]);
    for (size_t i = 0; i < COUNT_OF(required); i++) {
        if (!fields_get(fields, required[i][0]).text)
            json_put_value(line, required[i][0], span_of(required[i][1]));
    }
    json_close_object(line);
    return span_of_buffer(line);
}

static bool find_info(struct trace_reader *reader, struct line_info *info)
{
    uint64_t warp;
    int type = value_choice(trace_reader_field(reader, span_of("type")), mode_names);
    if (type < 0 || !value_unsigned(trace_reader_field(reader, span_of("warp")), UINT32_MAX, &warp))
        return false;
    *info = (struct line_info){.type = (enum mode)type, .warp = (uint32_t)warp};
    return value_unsigned(trace_reader_field(reader, span_of("trace_index")), UINT64_MAX,
                          &info->trace_index);
}

static bool put_json_line(struct conversion *conversion, struct error *err)
{
    struct trace_reader *reader = conversion->reader;
    struct line_info info;
    bool has_info = conversion->format == FORMAT_NATIVE && find_info(reader, &info);
    struct span line = trace_reader_format(reader) == FORMAT_TEXT ? complete_text_record(conversion)
                                                                  : trace_reader_line(reader);
    return put(conversion, line, has_info ? &info : NULL, err);
}

static bool put_all(struct conversion *conversion, uint64_t *record_count, struct error *err)
{
    enum read_result result;
    while ((result = trace_reader_next(conversion->reader, err)) == READ_ENTRY) {
        bool was_put = conversion->format == FORMAT_TEXT ? put_text_block(conversion, err)
                                                         : put_json_line(conversion, err);
        if (!was_put)
            return false;
        enum entry_kind kind = trace_reader_kind(conversion->reader);
        *record_count += kind == ENTRY_RECORD || kind == ENTRY_LAUNCH_EVENT;
    }
    return result == READ_END;
}

bool convert_trace(struct trace_reader *reader, const char *path,
                   const struct trace_writer_options *options, uint64_t *record_count,
                   struct error *err)
{
    struct conversion conversion = {.reader = reader, .format = options->format};
    if (!path_is_standard(path)) {
        conversion.writer = line_writer_open(path, options, err);
        if (!conversion.writer)
            return false;
    }
    *record_count = 0;
    bool ok = put_all(&conversion, record_count, err);
    buffer_free(&conversion.line);
    buffer_free(&conversion.sass);
    if (!conversion.writer)
        return ok;
    if (ok)
        return line_writer_close(conversion.writer, trace_reader_incomplete(reader), err);
    line_writer_abandon(conversion.writer);
    return false;
}
