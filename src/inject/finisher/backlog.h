/* The work that a journal holds, checked so that the ordinary writers can trust it. */
#pragma once

#include "base/id_map.h"
#include "inject/finisher/journal_reader.h"
#include "inject/output/launch_files.h"
#include "inject/output/profile_reports.h"
#include "run/manifest.h"

struct open_launch {
    struct trace_launch launch;
    struct kernel *kernel; /* as much of it as its files need */
    uint64_t iteration;
    ARRAY(struct span) batches;    /* the content of each MESSAGE_BATCH */
    const struct end_message *end; /* NULL unless the batches are all of its events */
    struct extent_message extents[TRACE_ROLES];
    bool is_from_log; /* so only its id and kernel are known */
};

/* Start from zeros. It lasts as long as the process does. */
struct backlog {
    struct stored_journal journal;
    const char *shown_folder;
    struct buffer names;             /* each MESSAGE_NAME */
    struct id_map launches;          /* struct open_launch, for those that the manifest lacks */
    struct profile_counts *profiles; /* as they were last read */
    bool has_unwritten_profile;
    bool lacks_log; /* which alone would tell of the last launches */

    struct id_map images;  /* struct known_image */
    struct id_map kernels; /* struct known_kernel */
    struct id_map counts;  /* struct kernel_counts, by checksum */
};

/* Also loads the session's settings from the journal. It writes nothing. `log` is the path of the
   process's main log. */
bool backlog_load(struct backlog *backlog, const char *path, const char *log,
                  const struct manifest *manifest, struct error *err);
