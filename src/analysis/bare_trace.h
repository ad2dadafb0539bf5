/* Makes up the metadata of a trace that has none, from the SASS that its records carry. */
#pragma once

#include "base/dictionary.h"
#include "base/error.h"
#include "trace/launch.h"

/* Start from zeros. */
struct bare_trace {
    struct trace_launch launch;
    struct trace_kernel kernel;
    struct dictionary texts; /* opcode_id to struct buffer */
    struct trace_instruction *instructions;
};

/* Reads the whole file. NULL on failure. */
const struct trace_launch *bare_trace_read(struct bare_trace *bare, const char *path,
                                           struct error *err);
void bare_trace_free(struct bare_trace *bare);
