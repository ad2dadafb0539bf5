/* What the manifests in one folder say. See "Manifest" in docs/reference/output-folder.md. */
#pragma once

#include "base/messages.h"
#include "run/filter_watch.h"

struct logged_launch {
    char *file;
    char *incomplete; /* or NULL */
    uint64_t records; /* 0 if it is not stated */
    bool lacks_chosen_warps;
    bool has_stale_native; /* an earlier process wrote a native trace under the same base name */
    bool was_found;        /* for the caller to set */
};

/* What was asked for and not checked, in any number of folders. Start from all zeros. */
struct omissions {
    struct dictionary reasons; /* to how often */
    struct filter_watch filters;
    uint64_t launches;
    uint64_t without_warps; /* of those, the ones that have none of the chosen warps */
};

/* Start from all zeros. */
struct manifest {
    size_t process_count;
    struct dictionary launches; /* those with a file, by launch_prefix_of it */
};

/* Adds the manifest at `path`; add them oldest first. Damage to it is one more omission.
   Unless `only` is absent, it skips the lines whose `file` does not start with that. */
void manifest_read(struct manifest *manifest, const char *path, struct span only,
                   struct omissions *omissions);

/* The launch that a file belongs to by its name, or NULL. */
struct logged_launch *manifest_find(const struct manifest *manifest, const char *name);
void manifest_free(struct manifest *manifest);

void omissions_add(struct omissions *omissions, const char *format, ...) PRINTF_LIKE(2);
void omissions_list(const struct omissions *omissions, struct messages *messages);
void omissions_free(struct omissions *omissions);
