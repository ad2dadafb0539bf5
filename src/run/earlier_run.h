/* Keeps an output folder to one run, by moving an earlier one aside. */
#pragma once

#include "run/job.h"

/* Processes take turns to look at an output folder and to settle in it. */
struct folder_turn {
    struct buffer path; /* of the lock file, which is there only during a turn */
    int lock;
};

/* `folder` is empty or ends with a slash, here and below. Waits for the turn. Without locks, or
   the right to write, it does nothing. */
void folder_turn_take(struct folder_turn *turn, const char *folder);
void folder_turn_end(struct folder_turn *turn);

/* During a turn: if the files in the folder are not `job`'s, moves those of every run that has
   ended to a new subfolder, and appends that one's name to `moved_to`. */
bool earlier_run_move_aside(const char *folder, const struct job *job, struct buffer *moved_to,
                            struct error *err);

/* For printf, with the folder and that name. */
#define EARLIER_RUN_NOTICE "the earlier run's files were moved to %s%s"

/* Whether a process has left more than its main log directly in the folder, or still writes. */
bool folder_is_occupied(const char *folder);
