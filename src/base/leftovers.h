/* Removes a command's unfinished files when a signal ends it.
 *
 * Until leftovers_watch is called the rest does nothing, so a traced program keeps its handlers. */
#pragma once

#include <sys/types.h>

void leftovers_watch(void);

/* For a command that ends at once in some other way. */
void leftovers_remove(void);

/* A file, or a folder with all that it holds. It need not exist yet. */
void leftover_add(const char *path);
void leftover_forget(const char *path);

/* The child, in a process group of its own, that may be writing them; 0 once it has ended. */
void leftovers_set_writer(pid_t child);
