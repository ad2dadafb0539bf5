/* A file that is written out of sight, and takes its name when it is whole. */
#pragma once

#include "base/error.h"

#include <limits.h>

struct draft {
    char target[PATH_MAX];
    char path[PATH_MAX + 32]; /* empty if the target is written directly */
    bool is_unnamed;
    int fd; /* if so, what keeps it alive */
};

/* Returns the path to write to. Where the file system allows it the draft has no name, so that not
   even SIGKILL leaves it behind. End the draft even if that path cannot be opened. */
const char *draft_begin(struct draft *draft, const char *target);

/* The same with a name, which costs less, for a file that is written at once. */
const char *draft_begin_named(struct draft *draft, const char *target);

/* Unless `keep` is set, this leaves an earlier file as it was, and returns false with the caller's
   error in `err`. */
bool draft_end(const struct draft *draft, bool keep, struct error *err);

/* A command finds some inputs only as it reads, such as a trace's cubin. It names its outputs
   first, and its readers report what they open. No draft then replaces a file that was read. */
void draft_guard_target(const char *target);
void draft_note_input(int fd);

#define DRAFT_TARGET_IS_INPUT "%s is both the input and the output"
