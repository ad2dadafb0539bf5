/* Keeps an output folder to one run, by moving an earlier one aside. */
#pragma once

#include "run/job.h"
#include "run/run_lock.h"

/* If the files in the folder are not `job`'s, moves those of every run that has ended to a new
   subfolder, and appends that one's name to `moved_to`. The caller holds the run_lock. `folder` is
   empty or ends with a slash, here and below. */
bool earlier_run_move_aside(const char *folder, const struct job *job, struct buffer *moved_to,
                            struct error *err);

/* For printf, with the folder and that name. */
#define EARLIER_RUN_NOTICE "the earlier run's files were moved to %s%s"

/* Whether a process has left more than its main log directly in the folder, or still writes. */
bool folder_is_occupied(const char *folder);
