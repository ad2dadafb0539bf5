/* A trace file of any size that readers see whole or not at all. */
#pragma once

#include "base/draft.h"
#include "viewer/chrome.h"

#include <limits.h>

struct chrome_file {
    struct chrome_trace trace; /* add events here; it points back, so the file must not move */
    char path[PATH_MAX];
    struct draft draft;
    int fd;
    int cause; /* the errno of a failed write */
};

bool chrome_file_open(struct chrome_file *file, const char *path, struct error *err);

/* Puts the trace in place. After a failure an earlier file of that name is still there. */
bool chrome_file_close(struct chrome_file *file, struct error *err);
