/* Finds the source files that findings name. A run's folder may be a stranger's, and may name any
   path, so only source files below a root are found. */
#pragma once

#include "base/dictionary.h"

#include <limits.h>

/* Start from zeros. */
struct sources {
    ARRAY(char *) roots;
    bool may_have_moved;      /* a path that does not exist is looked for by its end */
    bool quotes_nothing;      /* sources_read fails */
    struct dictionary quoted; /* real paths, to the content that sources_read gave */
};

struct source_file {
    char path[PATH_MAX]; /* the real one */
    size_t root_length;  /* with its slash */
    uint64_t line;
    struct span frame; /* the object with the `file` and `line` that the run recorded */
};

bool sources_add_root(struct sources *sources, const char *folder, struct error *err);

/* Finds the innermost of a place's lines that is in a source file below a root. If there is none,
   `frame` and `line` are those of the outermost. */
bool sources_find(const struct sources *sources, struct span place, struct source_file *file);

/* Absent if it cannot be read. It lasts as long as `sources`. */
struct span sources_read(struct sources *sources, const struct source_file *file);
void sources_free(struct sources *sources);
