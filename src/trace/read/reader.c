#include "trace/reader.h"

#include "base/dictionary.h"
#include "base/digits.h"
#include "base/file.h"
#include "base/json/scan.h"
#include "base/json/writer.h"
#include "trace/clp.h"
#include "trace/native_reader.h"
#include "trace/ndjson_encoder.h"
#include "trace/read/decode.h"
#include "trace/read/source.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    ENTRIES_BETWEEN_REPORTS = 1 << 12,
};

struct trace_reader {
    struct trace_reader_options options;
    enum trace_format format;
    struct input input;
    struct native_reader *native;
    struct source *source;
    uint64_t entry_count;
    uint64_t record_count;
    bool has_ended;

    struct metadata metadata;
    bool has_metadata;
    struct dictionary callers; /* callstack_id to struct buffer, the last frame as JSON */

    /* The current entry. Its missing view is filled in on demand. */
    struct source_entry entry;
    enum entry_kind kind;
    struct record decoded;
    struct ndjson_encoder encoder;
    struct buffer encoded;
    struct buffer edited;
    char number[64];
    struct field fields[SCAN_MAX_FIELDS + 1];
};

void trace_warn(const struct trace_reader_options *options, const char *format, ...)
{
    if (!options || !options->warn)
        return;
    struct error warning;
    va_list args;
    va_start(args, format);
    vsnprintf(warning.message, sizeof warning.message, format, args);
    va_end(args);
    options->warn(warning.message);
}

static bool supply_input(void *context, struct buffer *lines, bool *unterminated, struct error *err)
{
    struct input *input = context;
    bool ok = input_read_lines(input, lines, err);
    *unterminated = input->unterminated;
    return ok;
}

static bool open_input(struct trace_reader *reader, const char *path, struct error *err)
{
    struct stat status;
    if (path_is_standard(path) || stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return input_open(&reader->input, path, err);
    if (!span_ends_with(span_of(path), ".clp") && !span_ends_with(span_of(path), ".clp/"))
        return fail(err, "%s: is a folder, and not a CLP archive", path);

    reader->format = FORMAT_CLP;
    int fd = clp_open_lines(path, err);
    return fd >= 0 && input_adopt(&reader->input, fd, path, err);
}

static bool open_source(struct trace_reader *reader, struct error *err)
{
    struct input *input = &reader->input;
    if (native_has_magic(input->ahead.data, input->ahead.size)) {
        reader->format = FORMAT_NATIVE;
        reader->native =
            native_reader_attach(input->fd, input->name, input->ahead.data, input->ahead.size, err);
        if (!reader->native)
            return false;
        reader->source = native_source_new(reader->native, &reader->options, &input->bytes_read);
        return reader->source || fail_memory(err);
    }

    struct span start;
    if (!input_peek(input, &start, err))
        return fail_at(err, "%s", input->name);
    enum trace_syntax syntax = reader->options.syntax;
    /* Text that has lost its first line starts with a row of values. */
    bool looks_like_text = span_take(&start, "CTX ") || span_take(&start, "* ");
    if (syntax == SYNTAX_TEXT || (syntax == SYNTAX_BY_CONTENT && looks_like_text)) {
        reader->format = FORMAT_TEXT;
        reader->source = text_source_new(input);
    } else {
        reader->format = input->zstd ? FORMAT_ZSTD : reader->format;
        struct line_supply supply = {supply_input, input, input->is_file};
        reader->source = json_source_new(supply, reader->options.screen);
    }
    return reader->source || fail_memory(err);
}

struct trace_reader *trace_reader_open(const char *path, const struct trace_reader_options *options,
                                       struct error *err)
{
    struct trace_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        (void)fail_memory(err);
        return NULL;
    }
    if (options)
        reader->options = *options;
    reader->format = FORMAT_NDJSON;
    reader->input.fd = -1;
    reader->callers.item_size = sizeof(struct buffer);
    if (open_input(reader, path, err) && open_source(reader, err))
        return reader;
    trace_reader_close(reader);
    return NULL;
}

void trace_reader_close(struct trace_reader *reader)
{
    if (!reader)
        return;
    if (reader->options.progress)
        reader->options.progress(reader->input.name, UINT64_MAX, reader->input.size);
    if (reader->source)
        reader->source->close(reader->source);
    if (reader->native)
        native_reader_close(reader->native);
    input_close(&reader->input);
    metadata_free(&reader->metadata);
    for (size_t i = 0; i < reader->callers.count; i++)
        buffer_free(dictionary_item(&reader->callers, i));
    dictionary_free(&reader->callers);
    buffer_free(&reader->encoded);
    buffer_free(&reader->edited);
    free(reader);
}

static enum entry_kind classify(struct fields fields)
{
    struct span type = fields_get(fields, "type");
    if (value_is_string(type, "kernel_metadata"))
        return ENTRY_METADATA;
    if (value_is_string(type, "kernel_launch"))
        return ENTRY_LAUNCH_EVENT;
    return value_is_string(type, "callstack_def") ? ENTRY_CALLSTACK : ENTRY_RECORD;
}

/* Keeps what later entries will need of this one. */
static bool remember(struct trace_reader *reader, struct error *err)
{
    struct fields fields = reader->entry.fields;
    if (reader->kind == ENTRY_METADATA) {
        if (reader->has_metadata && reader->options.one_launch)
            return fail(err, "a second launch starts here; give each trace by itself");
        metadata_free(&reader->metadata);
        reader->has_metadata = decode_metadata(fields, &reader->metadata, err);
        return reader->has_metadata;
    }
    if (reader->kind == ENTRY_CALLSTACK) {
        struct span frame = value_last_item(fields_get(fields, "frames"));
        struct buffer *caller =
            dictionary_add(&reader->callers, fields_get(fields, "callstack_id"));
        if (!caller)
            return fail_memory(err);
        caller->size = 0;
        buffer_append(caller, frame.text, frame.size);
        return !caller->failed || fail_memory(err);
    }
    return true;
}

static enum read_result end(struct trace_reader *reader, struct error *err)
{
    struct error *incomplete = &reader->source->incomplete;
    const char *why_cut = input_why_cut(&reader->input);
    if (why_cut && !incomplete->message[0]) {
        error_set(incomplete, "%s", why_cut);
        if (reader->options.as_stored) {
            *err = *incomplete;
            return READ_FAILED;
        }
    }
    const struct trace_reader_options *options = &reader->options;
    if (options->logged_incomplete)
        error_set(incomplete, "%s", options->logged_incomplete);
    else if (!incomplete->message[0] && reader->record_count < options->logged_records)
        error_set(incomplete, "it has %" PRIu64 " of the %" PRIu64 " records in its manifest",
                  reader->record_count, options->logged_records);
    err->message[0] = '\0';
    reader->has_ended = true;
    if (incomplete->message[0])
        trace_warn(&reader->options, "%s is incomplete: %s", reader->input.name,
                   incomplete->message);
    return READ_END;
}

static enum read_result stop(struct trace_reader *reader, enum read_result result,
                             struct error *err)
{
    if (result == READ_END)
        return end(reader, err);
    if (reader->options.as_stored)
        return result;
    if (result == READ_BAD_LINE && reader->source->lost_last_line) {
        error_set(&reader->source->incomplete, "it is cut off in line %" PRIu64,
                  reader->entry.line_number);
        return end(reader, err);
    }
    /* The native reader names the file and the place itself. */
    if (result == READ_BAD_LINE || !reader->native)
        trace_reader_blame(reader, err);
    return result;
}

enum read_result trace_reader_next(struct trace_reader *reader, struct error *err)
{
    if (reader->has_ended)
        return READ_END;
    if (++reader->entry_count % ENTRIES_BETWEEN_REPORTS == 0 && reader->options.progress)
        reader->options.progress(reader->input.name, reader->input.bytes_read, reader->input.size);

    reader->entry = (struct source_entry){0};
    enum read_result result = reader->source->next(reader->source, &reader->entry, err);
    if (reader->encoded.failed || reader->edited.failed) {
        (void)fail_memory(err);
        result = READ_FAILED;
    }
    if (result != READ_ENTRY)
        return stop(reader, result, err);

    reader->kind = reader->entry.record ? ENTRY_RECORD : classify(reader->entry.fields);
    reader->record_count += reader->kind == ENTRY_RECORD;
    if (reader->kind == ENTRY_RECORD || reader->options.as_stored || remember(reader, err))
        return READ_ENTRY;
    return stop(reader, READ_BAD_LINE, err);
}

enum read_result trace_reader_next_record(struct trace_reader *reader, const struct record **record,
                                          struct error *err)
{
    enum read_result result;
    do
        result = trace_reader_next(reader, err);
    while (result == READ_ENTRY && reader->kind != ENTRY_RECORD);
    if (result != READ_ENTRY)
        return result;
    *record = trace_reader_record(reader, err);
    return *record ? READ_ENTRY : READ_BAD_LINE;
}

const struct record *trace_reader_record(struct trace_reader *reader, struct error *err)
{
    if (reader->entry.record)
        return reader->entry.record;
    if (!decode_record(reader->entry.fields, &reader->decoded, err)) {
        trace_reader_blame(reader, err);
        return NULL;
    }
    reader->metadata.launch.context = reader->decoded.context;
    reader->metadata.launch.launch_id = reader->decoded.launch_id;
    return reader->entry.record = &reader->decoded;
}

const struct record *trace_reader_expanded(const struct trace_reader *reader)
{
    return reader->native && reader->entry.record != &reader->decoded ? reader->entry.record : NULL;
}

static void scan_own_line(struct trace_reader *reader, struct buffer *line)
{
    struct scanned_line scanned = {.text = span_of("{}")};
    if (scan_pad(line))
        scan_line(line->data, reader->fields, &scanned);
    reader->entry.line = scanned.text;
    reader->entry.fields = (struct fields){reader->fields, scanned.field_count};
}

static bool text_states(enum mode type, struct span name)
{
    if (span_is(name, "timestamp") || span_ends_with(name, "_indices"))
        return false;
    return type != MODE_REG ||
           !(span_is(name, "grid_launch_id") || span_is(name, "opcode_id") || span_is(name, "pc"));
}

/* Gives a typed record its line and fields. */
static void encode(struct trace_reader *reader)
{
    const struct source_entry *entry = &reader->entry;
    if (entry->line.text)
        return;
    reader->encoded.size = 0;
    ndjson_append_record(&reader->encoder, entry->record, &reader->encoded);
    scan_own_line(reader, &reader->encoded);
    if (reader->format != FORMAT_TEXT)
        return;

    struct buffer *line = &reader->edited;
    line->size = 0;
    json_open_object(line, NULL);
    for (size_t i = 0; i < entry->fields.count; i++) {
        if (text_states(entry->record->type, entry->fields.items[i].name))
            json_put_field(line, entry->fields.items[i]);
    }
    json_put_span(line, "sass", entry->sass);
    json_close_object(line);
    scan_own_line(reader, line);
}

static struct span listed_sass(const struct trace_reader *reader)
{
    const struct source_entry *entry = &reader->entry;
    uint64_t id = entry->record ? entry->record->opcode_id : 0;
    bool has_id = entry->line.text
                      ? value_unsigned(fields_get(entry->fields, "opcode_id"), UINT32_MAX, &id)
                      : entry->record != NULL;
    if (!has_id || !reader->has_metadata || id >= reader->metadata.kernel.instruction_count)
        return (struct span){0};
    return reader->metadata.sass_values[id];
}

/* The field that other lines of the file supply. Its value may be absent. */
static struct field supplied_field(const struct trace_reader *reader)
{
    if (reader->kind == ENTRY_RECORD)
        return (struct field){span_of("sass"), listed_sass(reader)};

    struct span id = fields_get(reader->entry.fields, "callstack_id");
    const struct buffer *caller = id.text ? dictionary_find(&reader->callers, id) : NULL;
    if (reader->kind != ENTRY_LAUNCH_EVENT || !caller || caller->size == 0)
        return (struct field){0};
    return (struct field){span_of("caller"), {caller->data, caller->size}};
}

struct span trace_reader_line(struct trace_reader *reader)
{
    encode(reader);
    return reader->entry.line;
}

struct fields trace_reader_fields(struct trace_reader *reader)
{
    encode(reader);
    struct fields stored = reader->entry.fields;
    struct field supplied = supplied_field(reader);
    if (!supplied.value.text || fields_find(stored, supplied.name).text)
        return stored;
    memmove(reader->fields, stored.items, stored.count * sizeof *stored.items);
    reader->fields[stored.count] = supplied;
    return (struct fields){reader->fields, stored.count + 1};
}

/* Spares a native record's encoding, for the fields that are most often asked for. */
static struct span encode_one_field(struct trace_reader *reader, struct span name)
{
    const struct record *record = reader->entry.record;
    char *at = reader->number;
    if (span_is(name, "sass"))
        return listed_sass(reader);
    if (span_is(name, "warp"))
        at = put_u32(at, record->warp);
    else if (span_is(name, "opcode_id"))
        at = put_u32(at, record->opcode_id);
    else if (span_is(name, "trace_index"))
        at = put_u64(at, record->trace_index);
    else if (span_is(name, "pc"))
        at = put_text(put_hex(put_text(at, "\""), record->pc), "\"");
    else if (span_is(name, "cta"))
        at = put_text(put_triple(put_text(at, "["), record->cta), "]");
    else if (span_is(name, "type"))
        at = put_text(put_text(put_text(at, "\""), mode_names[record->type]), "\"");
    return at > reader->number ? span_between(reader->number, at) : (struct span){0};
}

struct span trace_reader_field(struct trace_reader *reader, struct span name)
{
    struct span value = {0};
    if (!reader->entry.line.text && reader->native)
        value = encode_one_field(reader, name);
    if (value.text)
        return value;

    encode(reader);
    value = fields_find(reader->entry.fields, name);
    if (value.text || !span_is(name, reader->kind == ENTRY_RECORD ? "sass" : "caller"))
        return value;
    return supplied_field(reader).value;
}

const struct trace_launch *trace_reader_launch(const struct trace_reader *reader)
{
    if (!reader->has_metadata)
        return NULL;
    const struct trace_launch *stored =
        reader->native ? native_reader_launch(reader->native) : NULL;
    return stored ? stored : &reader->metadata.launch;
}

bool trace_reader_blame(const struct trace_reader *reader, struct error *err)
{
    return fail_at(err, "%s: line %" PRIu64, reader->input.name, reader->entry.line_number);
}

const char *trace_reader_name(const struct trace_reader *reader)
{
    return reader->input.name;
}

enum trace_format trace_reader_format(const struct trace_reader *reader)
{
    return reader->format;
}

bool trace_reader_is_zstd(const struct trace_reader *reader)
{
    return reader->input.zstd != NULL;
}

uint64_t trace_reader_size(const struct trace_reader *reader)
{
    return reader->input.is_file ? reader->input.size : reader->input.bytes_read;
}

const char *trace_reader_incomplete(const struct trace_reader *reader)
{
    const char *reason = reader->source->incomplete.message;
    return reason[0] ? reason : NULL;
}

enum entry_kind trace_reader_kind(const struct trace_reader *reader)
{
    return reader->kind;
}

uint64_t trace_reader_line_number(const struct trace_reader *reader)
{
    return reader->entry.line_number;
}

bool trace_reader_passed_screen(const struct trace_reader *reader)
{
    return reader->entry.passed_screen;
}
