/* Where a reader's entries come from: one kind of source for each way of storing them. */
#pragma once

#include "trace/input.h"
#include "trace/reader.h"

struct native_reader;

/* A source gives either a scanned line or a typed record. */
struct source_entry {
    uint64_t line_number;
    struct span line;
    struct fields fields;
    bool passed_screen;
    const struct record *record;
    struct span sass; /* of a text record, as plain text */
};

struct source {
    /* Sets `line_number` even when it fails. Errors give the cause alone. */
    enum read_result (*next)(struct source *source, struct source_entry *entry, struct error *err);
    void (*close)(struct source *source);

    /* At the end: why records may be missing, or empty. */
    struct error incomplete;
    bool lost_last_line;
};

/* Supplies NDJSON. It is called on any thread, but on one at a time. */
struct line_supply {
    /* Replaces `lines` with the next whole lines; with none at the end. */
    bool (*read)(void *context, struct buffer *lines, bool *unterminated, struct error *err);
    void *context;
    bool may_read_ahead;
};

/* Each returns NULL if memory runs out. What they are given must outlive them. */
struct source *json_source_new(struct line_supply supply, bool (*screen)(struct fields fields));
struct source *text_source_new(struct input *input);
struct source *native_source_new(struct native_reader *native,
                                 const struct trace_reader_options *options,
                                 _Atomic uint64_t *position);
