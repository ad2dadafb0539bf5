/* Keeps an output folder to one run, by moving an earlier one aside. */
#pragma once

#include "run/job.h"

/* Lets one process at a time examine an output folder and claim its place in it. */
struct run_lock {
    struct buffer path; /* of the lock file, which is there only while it is held */
    int fd;
};

/* `folder` is empty or ends with a slash, here and below. Waits for the lock. Without locks, or
   the right to write, it does nothing. */
void run_lock_take(struct run_lock *lock, const char *folder);
void run_lock_release(struct run_lock *lock);

/* With the lock held: if the files in the folder are not `job`'s, moves those of every run that has
   ended to a new subfolder, and appends that one's name to `moved_to`. */
bool earlier_run_move_aside(const char *folder, const struct job *job, struct buffer *moved_to,
                            struct error *err);

/* For printf, with the folder and that name. */
#define EARLIER_RUN_NOTICE "the earlier run's files were moved to %s%s"

/* Whether a process has left more than its main log directly in the folder, or still writes. */
bool folder_is_occupied(const char *folder);
