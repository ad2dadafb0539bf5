/* One folder's entries, and which trace in it stands for each launch. */
#pragma once

#include "run/launch_counts.h"
#include "run/manifest.h"

#include <dirent.h>

struct run_folder {
    char *prefix; /* empty, or ends with a slash */
    struct dirent **entries;
    int entry_count;
    struct manifest manifest;
    struct launch_counts counts;
    bool is_of_process; /* it has logs, or run_read found outputs in it */
    bool is_partial;    /* it knows of only one launch */
    bool has_journal;
    bool has_own_log;         /* ours, not CUTracer's, so the manifest lists all that ended */
    struct dictionary chosen; /* a launch's key, to the name of its best trace */
};

/* Has pending launches written, as finish_journals does, and returns the same. */
bool run_folder_finish(struct span prefix, struct omissions *omissions);

/* Calls run_folder_finish, then lists the folder and reads its manifests. */
struct run_folder *run_folder_open(struct span prefix, struct omissions *omissions,
                                   struct error *err);

/* Only reads, for the sake of one trace, or of any if `name` is NULL. It accepts a folder that
   cannot be listed, and returns NULL only if memory runs out. */
struct run_folder *run_folder_open_around(struct span prefix, const char *name);
void run_folder_close(struct run_folder *folder);

/* A run's folder also holds logs, kernel events and reports. */
bool is_trace_name(const char *name);

/* Of the traces of the same launch as `name`, the one that holds the most: the native one, or else
   the one that the manifest names. NULL if the folder has a manifest and `name` is not a launch's.
 */
const char *run_folder_choose(const struct run_folder *folder, const char *name);

/* Whether the names differ only in the suffix of their format. */
bool have_same_base(const char *left, const char *right);
