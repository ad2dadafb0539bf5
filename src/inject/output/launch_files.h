/* The files of one traced launch: its traces, its analyses' reports and its line of the manifest.
 */
#pragma once

#include "analysis/hang/loop_filter.h"
#include "analysis/run.h"
#include "config/config.h"
#include "inject/output/journal_file.h"
#include "inject/output/trace_file.h"
#include "trace/stop.h"

enum trace_role {
    TRACE_CHOSEN, /* in the format that the user chose */
    TRACE_BESIDE, /* native, with records that the chosen format cannot hold */
    TRACE_ROLES,
};

struct launch_files {
    struct kernel *kernel;
    struct trace_launch launch;
    uint64_t iteration;
    struct trace_file traces[TRACE_ROLES];
    struct analysis_run analyses;
    uint64_t status_bytes;     /* of the warp status so far */
    struct marked_waits waits; /* as last read */
    bool has_explained_wait;
    struct buffer stall; /* under the checks, what that explanation becomes if the launch ends */
    struct excerpt excerpts[TRACE_ROLES];
    struct {
        struct journal_chain start;
        struct journal_chain events;
        struct journal_chain extents[TRACE_ROLES];
    } journal;

    /* These are set ahead of the last batch. */
    struct folded folded;
    struct id_map last_events; /* see last_events.h */
    bool has_begun;
};

/* Takes over the launch's call stack, holds the kernel, and numbers the launch. */
void launch_files_init(struct launch_files *files, struct kernel *kernel,
                       const struct trace_launch *launch);
void launch_files_free(struct launch_files *files);

/* The launch's base name, and the suffix. */
void launch_files_name(const struct launch_files *files, const char *suffix,
                       char name[NAME_MAX + 1]);

/* Ahead of the first batch. */
void launch_files_omit_traces(struct launch_files *files);

bool launch_files_wants_records(const struct launch_files *files);
