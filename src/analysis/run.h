/* Drives analyses over one launch, whether it is live or in a trace file, and over the host events
   of a live run. */
#pragma once

#include "analysis/analysis.h"
#include "trace/reader.h"

#include <pthread.h>

/* What analyses keep for a whole run, in one process. Start from zeros and a lock. */
struct run_states {
    pthread_mutex_t lock;
    uint32_t host_events;               /* that some of them need */
    void *states[MAX_ANALYSES];         /* by enum analysis_kind */
    struct allocation_log *allocations; /* NULL unless some of them join it */
};

/* `chosen` has BIT(enum analysis_kind). If memory runs out for some, the others still run. */
bool run_states_start(struct run_states *run, uint32_t chosen, struct error *err);
void run_states_add(struct run_states *run, const struct host_event *event);

/* Start from zeros. */
struct analysis_run {
    const struct trace_launch *launch;
    struct run_states *whole;   /* the caller sets it for a live launch */
    void *states[MAX_ANALYSES]; /* by enum analysis_kind; NULL for one that does not run */

    /* Optional: findings that it turns down get no body. */
    bool (*wants_report)(const struct trace_launch *launch, enum analysis_kind kind,
                         const struct findings *findings, struct stop stop);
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
