/* Tells the *finisher* what this process has yet to write. That is a second process, which sleeps
 * until this one has ended and then does what is left; see finisher.c. A message costs a copy in
 * memory. Any thread may call these, and without a finisher they do nothing. */
#pragma once

#include "inject/output/launch_files.h"
#include "inject/output/profile_reports.h"

/* Ahead of the first launch. */
void journal_start(void);

bool journal_is_open(void);

/* While a kernel filter is unmatched: a kernel that ran. NULL once there is nothing to report. */
void journal_kernel_name(const char *mangled_name);

/* Returns whether the launch's events are wanted too. */
bool journal_launch(const struct launch_files *files);
void journal_batch(const struct launch_files *files, uint64_t timestamp, const struct buffer *runs);
void journal_drop(const struct launch_files *files);
void journal_end(const struct launch_files *files);
void journal_extent(const struct launch_files *files, enum trace_role role);
void journal_done(const struct launch_files *files);

/* For `instr_profile`. `change` is 1 before a launch, and -1 if it is then not made. */
void journal_profiled(struct kernel *kernel, int64_t change);
void journal_counts(const struct profile_counts *counts);
