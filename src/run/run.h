/* The one reader of a run: the processes in and below a folder, with their launches and files.
   It opens manifests, but no trace. */
#pragma once

#include "run/run_folder.h"

enum run_output_kind {
    RUN_TRACE, /* one for each launch; see run_folder_choose */
    RUN_REPORT,
    RUN_PROFILE,
};

/* A file that holds what a process recorded or found. */
struct run_output {
    enum run_output_kind kind;
    const struct run_folder *process;
    const char *name;
    const struct logged_launch *launch; /* NULL unless the manifest names a trace of its launch */
};

/* Start from all zeros, but for `skips_traces`. */
struct run {
    bool skips_traces; /* lists none, and misses none */

    ARRAY(struct run_folder *) processes; /* the folders that have logs or outputs */
    ARRAY(struct run_output) outputs;     /* in order of name, with subfolders in their turn */
    struct omissions omissions;
    struct messages notes; /* on files that were left out, and folders of several runs */
};

/* Adds what is in and below the folder, without the runs that were moved aside. Of runs that share
   a folder it takes one; see other_runs.h. */
bool run_read(struct run *run, const char *path, struct error *err);
void run_free(struct run *run);

/* Replaces the content of `path`, and returns it as a string. */
const char *run_output_path(const struct run_output *output, struct buffer *path);

/* The rank that the name of a process's folder states, or NO_RANK. */
int run_rank_of(const char *folder);
