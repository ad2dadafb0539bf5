/* A short report on traces: launches, instruction mix, hottest instructions, memory traffic. */
#pragma once

#include "run/trace_files.h"
#include "trace/reader.h"

/* Appends the report as a JSON object. Each of its lists is cut to its `top` rows. */
bool digest_traces(const struct trace_files *files, const struct trace_reader_options *options,
                   size_t top, struct buffer *json, struct error *err);

/* Lays that report out as tables. */
bool digest_append_text(const struct buffer *json, struct buffer *out, struct error *err);
