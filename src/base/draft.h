/* A file that is written under another name, and takes its own when it is whole. */
#pragma once

#include "base/error.h"

#include <limits.h>

struct draft {
    char target[PATH_MAX];
    char path[PATH_MAX + 32]; /* empty if the target is written directly */
};

/* Returns the path to write to. */
const char *draft_begin(struct draft *draft, const char *target);

/* Unless `keep` is set, this leaves an earlier file as it was, and `err` too, and returns false. */
bool draft_end(const struct draft *draft, bool keep, struct error *err);
