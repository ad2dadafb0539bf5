/* Reads a native trace chunk by chunk, from a file or a stream. Everything it gives is checked. */
#pragma once

#include "trace/native_layout.h"
#include "trace/wire.h"

struct native_reader;

/* Records in one of two forms. Valid until the next call on the reader. */
struct native_chunk {
    struct native_span span;
    struct wire_batch batch; /* if `lines` is NULL */
    const char *lines;       /* whole NDJSON lines, each with its newline */
    size_t lines_size;
};

enum native_read_result {
    NATIVE_READ_CHUNK,
    NATIVE_READ_END,
    NATIVE_READ_FAILED,
};

/* Whether a file that starts with these bytes is a native trace. */
bool native_has_magic(const void *head, size_t size);

struct native_reader *native_reader_open(const char *path, struct error *err);

/* Reads from `fd`, which may be a pipe and stays the caller's to close. `head` holds the bytes
   that the caller has already taken from it. Errors start with `name`. */
struct native_reader *native_reader_attach(int fd, const char *name, const void *head,
                                           size_t head_size, struct error *err);

void native_reader_close(struct native_reader *reader);

/* Both are NULL for a trace of lines, whose metadata, if any, is its first line. */
const struct trace_launch *native_reader_launch(const struct native_reader *reader);
const struct wire_plan *native_reader_plan(const struct native_reader *reader);

/* A file that was cut short ends after its last whole chunk; a damaged one fails. */
enum native_read_result native_reader_next(struct native_reader *reader, struct native_chunk *chunk,
                                           struct error *err);

/* One entry for each chunk of records. NULL for a stream, or a file without a sound index. */
const struct native_index_entry *native_reader_index(struct native_reader *reader, size_t *count);

/* Makes an entry of the index the next chunk. Go to the last entry and read on to reach the end. */
void native_reader_seek(struct native_reader *reader, const struct native_index_entry *entry);

/* After NATIVE_READ_END: why records are missing, or NULL if the trace is whole. */
const char *native_reader_incomplete(const struct native_reader *reader);

/* After NATIVE_READ_END: whether the file ends inside a chunk. */
bool native_reader_lost_a_chunk(const struct native_reader *reader);
