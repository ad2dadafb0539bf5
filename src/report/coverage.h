/* What a run's analyses did and did not check. */
#pragma once

#include "analysis/findings_file.h"
#include "run/run.h"

/* Of one process. Start from zeros. */
struct process_coverage {
    uint32_t analyses; /* BIT(enum analysis_kind) of those that ran and give a verdict */
    bool is_checked;   /* so its counts have its launches, and few of them have a report */
    bool counts_instructions, has_manifest, has_journal;
    uint64_t logged_launches;
    struct analysis_count {
        uint64_t reports;
        uint64_t whole, partial; /* of those, the ones that can be read */
        uint64_t clean;          /* and the whole ones with no error */
        uint64_t logged_clean;   /* how many of those the main log announced */
    } counts[MAX_ANALYSES];
};

/* Of the run. Start from zeros, but for `run`, whose omissions it adds to. */
struct coverage {
    struct run *run;
    uint32_t analyses;
    uint64_t launches, unselected, declined, incomplete;
    uint64_t unanalysed; /* the launches of processes in which no analysis gives a verdict */
    uint64_t checked[MAX_ANALYSES], partly_checked[MAX_ANALYSES];
    uint64_t counts[LAUNCH_COUNTS];    /* of the processes under the checks */
    struct dictionary shallow_kernels; /* short names; see launch_counts.h */
    struct dictionary choices;         /* the settings that narrowed the run */
};

/* For each process: this, then coverage_add_report for each report, then coverage_end_process. */
void coverage_begin_process(struct coverage *coverage, const struct run_folder *folder,
                            struct process_coverage *process);

/* `file` is NULL if it cannot be read. */
void coverage_add_report(struct coverage *coverage, struct process_coverage *process,
                         enum analysis_kind kind, const struct findings_file *file,
                         const char *kernel, uint64_t repeats);
void coverage_end_process(struct coverage *coverage, const struct run_folder *folder,
                          const struct process_coverage *process);

bool coverage_is_empty(const struct coverage *coverage);

/* Adds the members of `coverage` to an open object. Returns whether anything was not checked. */
bool coverage_put(const struct coverage *coverage, struct buffer *json);
void coverage_free(struct coverage *coverage);
