/* Reads a trace that another program may be rewriting, in place or by renaming. */
#pragma once

#include "base/buffer.h"

#include <time.h>

#define SNAPSHOT_LIMIT ((size_t)1 << 30) /* bytes; Perfetto's tab runs out of memory sooner */

struct trace_version {
    char tag[80]; /* in quotes, as an ETag is; it changes whenever the file does */
    time_t modified;
};

/* Fails, saying so, if there is no such file. */
bool snapshot_version(const char *path, struct trace_version *version, struct error *err);

/* Fails unless the file is a whole JSON document, and still at that version once it is read. */
bool snapshot_read(const char *path, const struct trace_version *version, struct buffer *content,
                   struct error *err);
