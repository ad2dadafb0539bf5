/* The folder that this process alone writes to. See "Shared folders" in docs/logs.md. */
#pragma once

#include "base/buffer.h"

enum {
    NO_RANK = -1,
};

struct output_folder {
    struct buffer absolute; /* ends with a slash */
    struct buffer shown;    /* as the user gave it; empty, or ends with a slash */
    int lock;               /* the open folder, or -1 */
    int rank;               /* under torchrun, MPI or Slurm; else NO_RANK */
    bool was_created;
    bool was_taken; /* by another process, so that this is a `pid` subfolder */
};

/* `given` is NULL for the working directory. Leaves the cause of a failure in errno. */
bool output_folder_claim(struct output_folder *folder, const char *given, struct error *err);

/* In a forked child, this leaves the parent's claim standing. */
void output_folder_release(struct output_folder *folder);
