/* A process locks a byte of its main log and of its journal for as long as it lives, and a finisher
   another of the journal. Unlike a lock on a folder, that reaches across hosts. */
#pragma once

#include <stdbool.h>

enum log_holder {
    HELD_BY_PROCESS,
    HELD_BY_FINISHER,
};

/* The lock lasts while the result, a file descriptor or -1, stays open. A finisher waits for it. */
int log_lock_take(const char *path, enum log_holder holder);

bool log_has_locks(int fd);

/* Also true where there are no locks, since nothing is then known to have ended. */
bool log_is_held(int fd, enum log_holder holder);
