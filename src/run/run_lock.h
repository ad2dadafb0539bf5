/* Lets one process at a time examine an output folder and claim its place in it. */
#pragma once

#include "base/buffer.h"

struct run_lock {
    struct buffer path; /* of the lock file, which is there only while it is held */
    int fd;
};

/* `folder` is empty or ends with a slash. Waits for the lock. Without locks, or the right to write,
 * it does nothing. */
void run_lock_take(struct run_lock *lock, const char *folder);
void run_lock_release(struct run_lock *lock);
