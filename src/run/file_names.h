/* Tells the files of a run from others in its folder, by their names. */
#pragma once

#include "base/span.h"

#define MAIN_LOG_PREFIX "cutracer_main_"
#define MANIFEST_PREFIX "cutracer_manifest_"
#define COUNTS_PREFIX "cutracer_counts_"
#define JOURNAL_PREFIX "cutracer_journal_"
#define EARLIER_RUN_PREFIX "cutracer_earlier_"

/* Starts the main log's line that names the manifest, once there is one. */
#define MANIFEST_LOGGED "The manifest is "

/* An empty file that says that a process's logs lack lines. It can be made on a full disk. */
#define LOST_LINES_PREFIX "cutracer_incomplete_"

enum run_file {
    RUN_FILE_NONE, /* so it is the user's */
    RUN_FILE_MAIN_LOG,
    RUN_FILE_MANIFEST,
    RUN_FILE_COUNTS,
    RUN_FILE_JOURNAL,
    RUN_FILE_LOST_LINES,
    RUN_FILE_PROFILE,
    RUN_FILE_OTHER,
};

enum run_file run_file_of(const char *name);

/* Whether it is rank<r>, pid<p> or pid<p>_<n>. */
bool is_process_folder_name(const char *name);

/* The "kernel_<checksum>_iter<n>_" that all files of one launch begin with. Absent for others. */
struct span launch_prefix_of(const char *name);
