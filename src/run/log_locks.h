/* A process and its finisher each lock a byte of the main log for as long as they live. Unlike a
   lock on a folder, that reaches across hosts. */
#pragma once

#include <stdbool.h>

enum log_holder {
    HELD_BY_PROCESS,
    HELD_BY_FINISHER,
};

/* The lock lasts while the result, a file descriptor or -1, stays open. */
int log_lock_take(const char *path, enum log_holder holder);

/* Also true where there are no locks, since nothing is then known to have ended. */
bool log_is_held(int fd, enum log_holder holder);

/* Waits until the processes that have ended in that very folder have all their files, or for a
   minute. An empty name stands for the working directory. */
void await_finishers(const char *folder);
