#include "query/source_fields.h"

#include "code/kernel_code.h"

#include <inttypes.h>

static void list_values(struct source_fields *fields, const struct kernel_code *code, size_t count)
{
    const struct source_place *latest = NULL;
    struct source_offsets values = {0};
    for (uint32_t id = 0; id < count; id++) {
        const struct source_place *place = kernel_code_place(code, id);
        if (place && place != latest) {
            values.file = fields->text.size;
            value_append_string(span_of(place->file), &fields->text);
            values.line = fields->text.size;
            buffer_printf(&fields->text, "%u", place->line);
            values.end = fields->text.size;
            latest = place;
        }
        array_push(&fields->values, place ? values : (struct source_offsets){0});
    }
}

static bool load(struct source_fields *fields, const struct trace_kernel *kernel, const char *path,
                 struct error *err)
{
    fields->values.count = fields->text.size = 0;
    if (!kernel)
        return fail(err, "%s has no metadata to name its cubin", path);
    struct kernel_code *code = kernel_code_open(kernel, path, err);
    if (!code)
        return false;
    list_values(fields, code, kernel->instruction_count);
    kernel_code_free(code);
    fields->failed |= fields->values.failed || fields->text.failed;
    return fields->text.size > 0 ||
           fail(err, "%s has no line information; compile it with -lineinfo", kernel->mangled_name);
}

/* A run launches one kernel again and again, so its lines are loaded, or missed, only once. */
static void follow_launch(struct source_fields *fields, const struct trace_reader *reader)
{
    const struct trace_launch *launch = trace_reader_launch(reader);
    const struct trace_kernel *kernel = launch ? launch->kernel : NULL;
    const char *path = trace_reader_name(reader);
    struct buffer key = {0};
    buffer_append(&key, path, kernel ? (size_t)(basename(path) - path) : strlen(path));
    if (kernel)
        buffer_printf(&key, "%" PRIx64 " %zu %s", kernel->checksum, kernel->instruction_count,
                      kernel->cubin_path ? kernel->cubin_path : "");
    fields->failed |= key.failed;

    struct error err;
    if (!span_equal(span_of_buffer(&key), span_of_buffer(&fields->key)) &&
        !load(fields, kernel, path, &err))
        trace_warn(&(struct trace_reader_options){.warn = fields->warn},
                   "records have no file or line: %s", err.message);
    buffer_free(&fields->key);
    fields->key = key;
    fields->is_current = true;
}

struct span source_fields_get(struct source_fields *fields, struct trace_reader *reader,
                              struct span name)
{
    if (!is_source_field(name))
        return trace_reader_field(reader, name);
    struct span stored =
        trace_reader_expanded(reader) ? (struct span){0} : trace_reader_field(reader, name);
    if (stored.text || trace_reader_kind(reader) != ENTRY_RECORD)
        return stored;
    if (!fields->is_current)
        follow_launch(fields, reader);

    uint64_t id;
    size_t count = fields->failed ? 0 : fields->values.count;
    if (!value_unsigned(trace_reader_field(reader, span_of("opcode_id")), UINT32_MAX, &id) ||
        id >= count)
        return (struct span){0};
    struct source_offsets values = fields->values.items[id];
    const char *text = fields->text.data;
    if (values.end == 0)
        return (struct span){0};
    return span_is(name, "file") ? span_between(text + values.file, text + values.line)
                                 : span_between(text + values.line, text + values.end);
}

void source_fields_free(struct source_fields *fields)
{
    buffer_free(&fields->key);
    array_free(&fields->values);
    buffer_free(&fields->text);
}
