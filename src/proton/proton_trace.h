/* The scopes that Triton's Proton profiler timed, from its Chrome trace. */
#pragma once

#include "base/buffer.h"
#include "base/span.h"

struct proton_event {
    uint64_t core;
    uint64_t cta;
    uint64_t local_warp;
    size_t position; /* in the file */
    struct span name;
    struct span category;
    double cycles;
    double timestamp_ns;
};

struct proton_trace {
    struct json_object *document; /* holds the names */
    struct proton_event *events;
    size_t count;
};

/* Free the trace even if this fails. */
bool proton_trace_read(const char *path, struct proton_trace *trace, struct error *err);
void proton_trace_free(struct proton_trace *trace);
