/* Removes a command's unfinished files when a signal ends it.
 *
 * Until leftovers_watch is called nothing is noted, so a traced program keeps its handlers. */
#pragma once

#include <sys/types.h>

void leftovers_watch(void);

/* For a command that ends at once in some other way. */
void leftovers_remove(void);

/* A file, or a folder with all that it holds. It need not exist yet. */
void leftover_add(const char *path);
void leftover_forget(const char *path);

/* Removes it now, and forgets it. */
void leftover_remove(const char *path);

/* Names this thread's draft of `target` in a way that no reader takes for data. `kind` parts two
   drafts of one target, or is empty. */
void leftover_name_draft(const char *target, const char *kind, char *path, size_t size);

/* Names it and adds it. A command first clears the folder's dead drafts. */
void leftover_add_draft(const char *target, const char *kind, char *path, size_t size);

/* Removes the drafts that killed processes have left in a folder. */
void leftovers_clear_dead(const char *folder);

/* The child, in a process group of its own, that may be writing them; 0 once it has ended. */
void leftovers_set_writer(pid_t child);
