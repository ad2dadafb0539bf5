/* The files of one traced launch: its trace, its analyses' reports and its line of the manifest.
   A failure is logged, and costs only the file that it struck. */
#pragma once

#include "analysis/analysis.h"
#include "inject/kernel.h"
#include "trace/writer.h"

#include <stdatomic.h>

struct launch_files {
    struct kernel *kernel;
    struct trace_launch launch;
    uint64_t iteration;
    struct trace_writer *writer;
    void *analyses[ANALYSIS_COUNT];
    atomic_bool has_stopped; /* the trace takes no more records */
    char *why_stopped;
};

/* Takes over the launch's call stack, holds the kernel, and numbers the launch. */
void launch_files_init(struct launch_files *files, struct kernel *kernel,
                       const struct trace_launch *launch);
void launch_files_free(struct launch_files *files);

bool launch_files_wants_records(const struct launch_files *files);

/* Waits for the kernel's text. */
void launch_files_open(struct launch_files *files);

/* Any number of threads at once. The result, which may be NULL, is the calling thread's own. */
struct trace_piece *launch_files_encode(struct launch_files *files, const struct wire_batch *batch);

/* One thread at a time, in the order of the batches. */
void launch_files_append(struct launch_files *files, const struct wire_batch *batch,
                         const struct trace_piece *piece);
void launch_files_close(struct launch_files *files, const char *incomplete);
