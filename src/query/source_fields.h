/* The fields `file` and `line`. No trace stores them: they come from the cubin beside it. */
#pragma once

#include "base/array.h"
#include "trace/reader.h"

/* Where in `text` an instruction's two values are, as JSON. All are 0 if it has no place. */
struct source_offsets {
    size_t file;
    size_t line;
    size_t end;
};

/* Start from all zeros but `warn`. One kernel's lines are kept from trace to trace. */
struct source_fields {
    void (*warn)(const char *message);
    bool is_current;                     /* `values` are those of the reader's launch */
    struct buffer key;                   /* tells the kernel that they are for */
    ARRAY(struct source_offsets) values; /* by opcode_id */
    struct buffer text;
    bool failed; /* memory ran out */
};

static inline bool is_source_field(struct span name)
{
    return span_is(name, "file") || span_is(name, "line");
}

/* Call this for each new trace, and at each ENTRY_METADATA. */
static inline void source_fields_start_launch(struct source_fields *fields)
{
    fields->is_current = false;
}

/* Like trace_reader_field, but knows these two as well. Warns of a launch that has no lines. */
struct span source_fields_get(struct source_fields *fields, struct trace_reader *reader,
                              struct span name);

void source_fields_free(struct source_fields *fields);
