/* Drives analyses over one launch, whether it is live or in a trace file. */
#pragma once

#include "analysis/analysis.h"
#include "trace/reader.h"

/* Start from zeros. */
struct analysis_run {
    const struct trace_launch *launch;
    void *states[MAX_ANALYSES]; /* by enum analysis_kind; NULL for one that does not run */
};

/* `chosen` has BIT(enum analysis_kind). If memory runs out for some, the others still run. */
bool analysis_run_start(struct analysis_run *run, uint32_t chosen,
                        const struct trace_launch *launch, struct error *err);

void analysis_run_add(struct analysis_run *run, const struct wire_plan *plan,
                      const struct wire_batch *batch);

/* Makes the report of an analysis that runs, with source lines from `cubin`. Findings also go into
   the body, as JSON. */
bool analysis_run_finish(struct analysis_run *run, enum analysis_kind kind, struct launch_end end,
                         const struct cubin *cubin, struct report *report, struct error *err);

void analysis_run_free(struct analysis_run *run);

/* All of the above for the one launch in a trace file. With `as_text`, findings go into the text,
   not the body. A trace without records gets no explanation and no table. */
bool analysis_run_file(enum analysis_kind kind, const char *path,
                       const struct trace_reader_options *options, bool as_text,
                       struct report *report, struct error *err);

void report_free(struct report *report);
