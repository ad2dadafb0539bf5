/* What is written about every launch, traced or not. Any thread may call these. */
#pragma once

#include "base/span.h"
#include "trace/launch.h"

/* Whether kernel events need the stack of a launch that is not traced. */
bool launch_log_wants_callstack(void);

/* Writes the main log's LAUNCH line, and the kernel event. Uses no instruction table. */
void launch_log_write(const struct trace_launch *launch, uint64_t stream, bool is_graph_node);

struct logged_line {
    uint64_t launch_id;
    uint64_t address; /* these two are its kernel's */
    uint64_t checksum;
};

/* False unless `text` is a LAUNCH line. */
bool launch_log_parse(struct span text, struct logged_line *line);
