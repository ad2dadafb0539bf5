/* Writes NDJSON lines that are already encoded, in any format that can hold them. */
#pragma once

#include "trace/writer.h"

struct line_writer;

/* What the index of a native trace keeps about a record. */
struct line_info {
    enum mode type;
    uint32_t warp;
    uint64_t trace_index;
};

/* For ndjson, zstd, clp and native. With FORMAT_TEXT, each "line" is a block of text. */
struct line_writer *line_writer_open(const char *path, const struct trace_writer_options *options,
                                     struct error *err);

/* Adds a newline if `line` ends without one. `info` is NULL for the metadata, and for any other
   line of which they are not known; readers never skip such a line. */
bool line_writer_put(struct line_writer *self, const char *line, size_t length,
                     const struct line_info *info, struct error *err);

/* Finishes the file and frees the writer. `incomplete` says why records are missing, or is NULL. */
bool line_writer_close(struct line_writer *self, const char *incomplete, struct error *err);

/* Frees the writer, as trace_writer_abandon does. */
void line_writer_abandon(struct line_writer *self);
