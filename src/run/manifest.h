/* What the manifests in one folder say. See "Manifest" in docs/reference/output-folder.md. */
#pragma once

#include "base/array.h"
#include "base/id_map.h"
#include "run/omissions.h"
#include "run/origin.h"

/* A line of the type `launch`. Any of its strings may be NULL. */
struct logged_launch {
    uint64_t id;
    size_t kernel; /* its number in the manifest's `kernels` */
    char *file;
    char *incomplete;
    char *declined;
    uint64_t records;      /* 0 if it is not stated */
    struct origin *origin; /* or NULL; the manifest owns it */
    uint64_t occurrence;   /* from 1, among its kernel's launches from that origin; or 0 */
    uint32_t stream;       /* 0 for the default one, or if it is not stated */
    bool lacks_chosen_warps;
    bool was_queued;
    bool has_stale_native; /* an earlier process wrote a native trace under the same base name */
    bool is_overwritten;   /* a later line names a file with the same launch_prefix_of */
    bool has_trace;        /* run_read found it */
};

/* What the lines of the type `stall` say of one launch. */
struct logged_stall {
    struct logged_launch launch; /* without strings */
    uint64_t seconds;
    bool has_ended;
};

/* Start from all zeros. */
struct manifest {
    size_t process_count; /* only the first release wrote several to one folder */
    ARRAY(struct logged_launch) launches;
    struct dictionary kernels;   /* mangled names */
    struct dictionary by_prefix; /* launch_prefix_of a file, to its launch's position */
    struct dictionary traceless; /* the same for the launches that have only reports */
    ARRAY(struct origin *) origins;
    struct dictionary stalls; /* a launch's id, to its struct logged_stall */

    /* Of the newest manifest. */
    struct id_map origin_ids; /* to those in `origins` */
    size_t first_of_newest;   /* in `launches` */
    char *damage;             /* a message, or NULL */
    bool is_cut_off;          /* the only damage is that it ends early */
    bool lacks_lines;         /* it has fewer than its first line counts */
    bool lacks_end;           /* lines are lost, unless its journal is still there */
    bool has_pending;         /* launches that neither it nor a journal has */
};

/* Adds the manifest at `path`; add them oldest first. Damage to it is one more omission.
   Unless `only` is absent, it skips the lines whose `file` does not start with that. */
void manifest_read(struct manifest *manifest, const char *path, struct span only,
                   struct omissions *omissions);

/* The launch that a file belongs to by its name, or NULL. */
struct logged_launch *manifest_find(const struct manifest *manifest, const char *name);

/* The same for a report, whose launch need not have a trace. */
const struct logged_launch *manifest_find_reported(const struct manifest *manifest,
                                                   const char *name);
void manifest_free(struct manifest *manifest);
