#pragma once

#include "analysis/analysis.h"
#include "trace/reader.h"

/* Runs an analysis on the one launch in a trace file, and appends its report. */
bool replay_trace(const struct analysis *analysis, const char *path,
                  const struct trace_reader_options *options, struct buffer *report,
                  struct error *err);
