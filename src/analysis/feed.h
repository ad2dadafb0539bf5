/* Gives the records of a trace file to an analysis. */
#pragma once

#include "analysis/analysis.h"
#include "trace/reader.h"

struct feed {
    struct trace_reader *reader;
    const struct record *first; /* NULL if the trace has none */
};

/* Opens a trace of one launch and reads up to its first record, so that the metadata is known.
   Close the feed even if this fails. */
bool feed_open(struct feed *feed, const char *path, const struct trace_reader_options *options,
               struct error *err);
void feed_close(struct feed *feed);

/* Adds every record to the analysis's `state`. */
bool feed_all(const struct feed *feed, const struct analysis *analysis, void *state,
              struct error *err);
