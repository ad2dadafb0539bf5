/* Keeps what this process has yet to write in a file, from which a *finisher* can write it once the
 * process has ended; see finisher.c. What the journal cannot keep is announced in the manifest, so
 * that its loss shows. Any thread may call these. */
#pragma once

#include "inject/output/launch_files.h"
#include "inject/output/profile_reports.h"

/* Ahead of the first launch. */
void journal_start(void);

/* At exit. Deletes the journal, unless it still holds work. */
void journal_stop(void);

bool journal_is_open(void);

/* Brings all that the journal was given to its file, with at most one system call. False if there
   is no journal, or no longer. */
bool journal_commit(void);

/* Just before a traced launch is made. Until the next commit, a finisher knows of it from the main
   log. So it must be told of a launch that passed the kernel filters and is not traced, ahead of
   that one's line, and of a launch that was not made after all. */
void journal_expect(uint64_t launch_id);
void journal_pass_over(uint64_t launch_id);
void journal_retract(void);

/* While a kernel filter is unmatched: a kernel that ran. NULL once there is nothing to report. */
void journal_kernel_name(const char *mangled_name);

/* Each returns whether the journal has all of the launch so far. If not, drop its events. */
bool journal_launch(struct launch_files *files);
bool journal_batch(struct launch_files *files, uint64_t timestamp, const struct buffer *runs);
bool journal_end(struct launch_files *files);
void journal_drop(struct launch_files *files);

/* Before a trace is created, and whenever it has grown. */
void journal_extent(struct launch_files *files, enum trace_role role);
void journal_done(struct launch_files *files);

/* For `instr_profile`. `change` is 1 before a launch, and -1 if it is then not made. If there is no
   room for either of these, the journal closes. */
void journal_profiled(struct kernel *kernel, int64_t change);
void journal_counts(const struct profile_counts *counts);
