/* What is written about every launch, traced or not. Any thread may call these. */
#pragma once

#include "trace/launch.h"

/* The caller's stack, as CUTRACER_CPU_CALLSTACK asks; it has no frames if that is off. */
struct trace_callstack callstack_capture(void);
void callstack_free(struct trace_callstack *stack);

/* Whether kernel events need the stack of a launch that is not traced. */
bool launch_log_wants_callstack(void);

/* Writes the main log's LAUNCH line, and the kernel event. Uses no instruction table. */
void launch_log_write(const struct trace_launch *launch, uint64_t stream, bool is_graph_node);

struct manifest_entry {
    const struct trace_launch *launch;
    int device; /* the CUDA ordinal */
    const char *device_uuid;
    const char *file; /* the trace's name within the folder; NULL if there is none */
    uint64_t records;
    uint64_t bytes;
    uint64_t folded_loops;
    uint64_t folded_records;
    const char *incomplete; /* why records are missing, or NULL */
    const char *declined;   /* why a selected launch ran untraced, or NULL */
};

/* Notes what became of a selected launch. */
void manifest_write(const struct manifest_entry *entry);
