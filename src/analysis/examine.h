/* Runs an analysis that has findings on a trace file. */
#pragma once

#include "analysis/analysis.h"
#include "trace/reader.h"

struct examination {
    const struct analysis *analysis;
    bool as_text;
    struct buffer report; /* the caller frees it */
    size_t defects;       /* warnings and errors */
    bool is_partial;      /* some of the launch was not checked */
};

bool examine_trace(struct examination *examination, const char *path,
                   const struct trace_reader_options *options, struct error *err);
