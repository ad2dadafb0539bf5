/* The folder that this process alone writes to. See docs/reference/output-folder.md. */
#pragma once

#include "run/earlier_run.h"

struct output_folder {
    struct buffer absolute; /* ends with a slash */
    struct buffer shown;    /* as the user gave it; empty, or ends with a slash */
    struct buffer run;      /* the absolute folder of the whole run */
    struct job job;
    struct run_lock run_lock;
    int lock;     /* the open folder, or -1 */
    int log_lock; /* likewise, its main log */
    bool was_created;
    bool was_taken; /* by another process, so that this is a `pid` subfolder */

    /* At most one of these has text: where an earlier run went, or why it could not go. */
    struct error moved;
    struct error not_moved;
};

#define OUTPUT_FOLDER_UNCLAIMED                                                                    \
    {                                                                                              \
        .run_lock.fd = -1, .lock = -1, .log_lock = -1                                              \
    }

/* `given` is NULL for the working directory. Leaves the cause of a failure in errno. Whatever
   comes of it, other processes wait until output_folder_settle. */
bool output_folder_claim(struct output_folder *folder, const char *given, struct error *err);

/* Once the main log names the job. `log_path` is NULL if there is no log. */
void output_folder_settle(struct output_folder *folder, const char *log_path);

/* In a forked child, this leaves the parent's claim standing. */
void output_folder_release(struct output_folder *folder);
