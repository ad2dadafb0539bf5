#pragma once

#include "analysis/analysis.h"
#include "trace/reader.h"

/* Runs an analysis that has `explain` on a trace, or on the native one beside it. */
bool explain_trace(const struct analysis *analysis, const char *path,
                   const struct trace_reader_options *options, struct buffer *text,
                   struct buffer *json, struct error *err);
