#include "python/traces/head.h"

#include "arrow/batches.h"
#include "base/dictionary.h"
#include "base/json/writer.h"
#include "compare/validate.h"
#include "trace/native_reader.h"

enum {
    SAMPLED_RECORDS = 20000,
};

static void append_storage(const struct trace_reader *reader, struct buffer *json)
{
    struct validation storage = {
        .format = trace_reader_format(reader),
        .is_zstd = trace_reader_is_zstd(reader),
    };
    json_put_string(json, "format", trace_format_names[storage.format]);
    json_put_string(json, "compression", validation_compression(&storage));
}

bool head_append_storage(const char *path, struct buffer *json, struct error *err)
{
    struct trace_reader *reader = trace_reader_open(path, NULL, err);
    if (!reader)
        return false;
    json_open_object(json, NULL);
    append_storage(reader, json);
    json_close_object(json);
    trace_reader_close(reader);
    return true;
}

/* A job may have a million launches, so the two long fields are left out. */
static void append_metadata(struct fields fields, struct buffer *json)
{
    json_open_object(json, "metadata");
    for (size_t i = 0; i < fields.count; i++) {
        struct span name = fields.items[i].name;
        if (!span_is(name, "instructions") && !span_is(name, "cpu_callstack"))
            json_put_field(json, fields.items[i]);
    }
    json_close_object(json);
}

/* Steps to the first record, and appends what it and the metadata say of the launch. */
static enum read_result append_launch(struct trace_reader *reader, struct buffer *json,
                                      struct error *err)
{
    enum read_result result;
    while ((result = trace_reader_next(reader, err)) == READ_ENTRY && !makes_a_row(reader)) {
        if (trace_reader_kind(reader) == ENTRY_METADATA)
            append_metadata(trace_reader_fields(reader), json);
    }
    if (result != READ_ENTRY)
        return result;
    struct span id = trace_reader_field(reader, span_of("grid_launch_id"));
    if (id.text)
        json_put_value(json, "launch_id", id);
    return result;
}

/* From the current record on. A fault is left for whoever reads that far. */
static void append_sampled_types(struct trace_reader *reader, struct buffer *json)
{
    const struct trace_launch *launch = trace_reader_launch(reader);
    size_t left = launch && launch->kernel->modes ? 1 : SAMPLED_RECORDS;
    struct dictionary types = {0};
    struct error ignored;
    do {
        struct span type = trace_reader_field(reader, span_of("type"));
        if (makes_a_row(reader))
            dictionary_add(&types, type.text ? type : span_of("null"));
    } while (--left > 0 && trace_reader_next(reader, &ignored) == READ_ENTRY);

    for (size_t i = 0; i < types.count; i++)
        json_put_value(json, NULL, dictionary_key(&types, i));
    dictionary_free(&types);
}

static bool append_first_entries(struct trace_reader *reader, struct buffer *json,
                                 struct error *err)
{
    enum read_result result = append_launch(reader, json, err);
    json_open_array(json, "types");
    if (result == READ_ENTRY)
        append_sampled_types(reader, json);
    json_close_array(json);
    return result == READ_ENTRY || result == READ_END;
}

static bool append_native_index(const char *path, struct buffer *json, struct error *err)
{
    struct native_reader *native = native_reader_open(path, err);
    if (!native)
        return false;
    if (native_reader_launch(native))
        json_put_unsigned(json, "launch_id", native_reader_launch(native)->launch_id);
    size_t count;
    const struct native_index_entry *index = native_reader_index(native, &count);
    json_open_array(json, "chunks");
    for (size_t i = 0; i < count; i++)
        json_put_u64s(json, NULL,
                      (uint64_t[]){index[i].span.first_index, index[i].span.record_count}, 2);
    json_close_array(json);
    native_reader_close(native);
    return true;
}

bool head_append(const char *path, struct buffer *json, struct error *err)
{
    struct trace_reader *reader = trace_reader_open(path, NULL, err);
    if (!reader)
        return false;
    json_open_object(json, NULL);
    append_storage(reader, json);
    bool is_native = trace_reader_format(reader) == FORMAT_NATIVE;
    bool ok = append_first_entries(reader, json, err) &&
              (!is_native || append_native_index(path, json, err));
    json_close_object(json);
    trace_reader_close(reader);
    return ok;
}
