#pragma once

#include "trace/reader.h"
#include "trace/writer.h"

/* The format that a file's name implies, or FORMAT_NONE. */
enum trace_format format_of_name(const char *path);

/* Writes the rest of a trace to `path`, which may be "-" for NDJSON or text. Between formats that
   hold JSON, every line is kept with all of its fields. */
bool convert_trace(struct trace_reader *reader, const char *path,
                   const struct trace_writer_options *options, uint64_t *record_count,
                   struct error *err);
