/* The one way to read a trace: NDJSON of any age, Zstd, text, CLP, native, or kernel events.
 *
 * A reader steps through *entries*. Each can be seen as JSON fields or as a typed record, and only
 * the view that is asked for is made. All that it returns lasts until the next step. */
#pragma once

#include "base/json/value.h"
#include "trace/launch.h"

enum {
    TRACE_MAX_INSTRUCTIONS = 1 << 22,
};

struct trace_reader;
struct native_span;

enum read_result {
    READ_ENTRY,
    READ_END,
    READ_BAD_LINE, /* reading can go on */
    READ_FAILED,
};

enum entry_kind {
    ENTRY_RECORD, /* of any type but those below, known or not */
    ENTRY_METADATA,
    ENTRY_LAUNCH_EVENT,
    ENTRY_CALLSTACK,
};

enum trace_syntax {
    SYNTAX_BY_CONTENT,
    SYNTAX_JSON,
    SYNTAX_TEXT,
};

/* All zeros are the defaults. */
struct trace_reader_options {
    enum trace_syntax syntax;

    /* For validation: adds no `sass` or `caller`, and takes a cut-off end as a fault. */
    bool as_stored;

    /* Refuses a second launch's metadata, so that the first lasts as long as the reader. */
    bool one_launch;

    /* From a manifest, for the formats that cannot say that they ended early. */
    const char *logged_incomplete;
    uint64_t logged_records;

    /* Runs on the threads that scan ahead; see trace_reader_passed_screen. */
    bool (*screen)(struct fields fields);

    /* Lets a native trace skip chunks, by what its index says of them. */
    bool (*wants_chunk)(void *context, const struct native_span *span);
    void *context;

    /* Called every so often, and with `done` at UINT64_MAX on closing. `total` is 0 if unknown. */
    void (*progress)(const char *name, uint64_t done, uint64_t total);

    /* Told, among other things, of a trace that is cut off. */
    void (*warn)(const char *message);
};

/* `path`, which may be "-", must outlive the reader. `options` may be NULL. */
struct trace_reader *trace_reader_open(const char *path, const struct trace_reader_options *options,
                                       struct error *err);
void trace_reader_close(struct trace_reader *reader);

/* Errors name the file and the line, unless `as_stored` is set. */
enum read_result trace_reader_next(struct trace_reader *reader, struct error *err);

/* Steps to the next ENTRY_RECORD and decodes it. */
enum read_result trace_reader_next_record(struct trace_reader *reader, const struct record **record,
                                          struct error *err);

/* About the file. */
const char *trace_reader_name(const struct trace_reader *reader);
enum trace_format trace_reader_format(const struct trace_reader *reader);
bool trace_reader_is_zstd(const struct trace_reader *reader);
uint64_t trace_reader_size(const struct trace_reader *reader);

/* After READ_END: why records may be missing, or NULL. */
const char *trace_reader_incomplete(const struct trace_reader *reader);

/* From the latest metadata, and valid until the next; NULL if there has been none. Its `context`
   and `launch_id` may be 0 until a record has been decoded. */
const struct trace_launch *trace_reader_launch(const struct trace_reader *reader);

/* About the current entry. */
enum entry_kind trace_reader_kind(const struct trace_reader *reader);
uint64_t trace_reader_line_number(const struct trace_reader *reader);

/* False also if the entry was not screened. */
bool trace_reader_passed_screen(const struct trace_reader *reader);

/* The entry as an NDJSON file would hold it, tidy and without a newline. */
struct span trace_reader_line(struct trace_reader *reader);

/* Its fields, ending with the `sass` or `caller` that other lines of the file supply. */
struct fields trace_reader_fields(struct trace_reader *reader);

/* One of those, often for much less work. Asking for another may overwrite it. */
struct span trace_reader_field(struct trace_reader *reader, struct span name);

/* Fields that the format lacks are 0: in text, a reg_trace has no `pc`; in older traces, no record
   has an `active_mask`. NULL if the entry is not a sound record. */
const struct record *trace_reader_record(struct trace_reader *reader, struct error *err);

/* The same, but only if the entry was expanded from a native trace's events. Otherwise NULL. */
const struct record *trace_reader_expanded(const struct trace_reader *reader);

/* Puts the file and line ahead of the error. Returns false. */
bool trace_reader_blame(const struct trace_reader *reader, struct error *err);

/* Formats a warning and passes it to `options->warn`, if both are set. */
void trace_warn(const struct trace_reader_options *options, const char *format, ...) PRINTF_LIKE(2);
