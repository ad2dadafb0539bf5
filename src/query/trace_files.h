#pragma once

#include "base/buffer.h"

/* Start from all zeros. */
struct trace_files {
    struct buffer paths; /* char * */
};

/* `paths` ends with NULL. A folder stands for the traces in and below it, in order of name,
   but for those that have a current native trace beside them. */
bool trace_files_add(struct trace_files *files, char *const *paths, struct error *err);

size_t trace_files_count(const struct trace_files *files);
const char *trace_files_at(const struct trace_files *files, size_t number);
void trace_files_free(struct trace_files *files);

/* What CUTracer's formats cannot hold is in a native trace with the same base name. */
enum native_beside {
    NATIVE_ABSENT,
    NATIVE_CURRENT,
    NATIVE_OLDER, /* so an earlier run may have left it */
};

/* Appends its path to `native`. */
enum native_beside trace_find_native(const char *path, struct buffer *native);
