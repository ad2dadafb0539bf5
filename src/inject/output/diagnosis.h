/* What is said of a launch that hangs or faults. A worker calls these, in the launch's turn. */
#pragma once

#include "inject/output/launch_files.h"

/* CUTracer's warp status. Unless `stuck_seconds` is 0, its line about a hang goes first. With a
   `hope` (see outside.h) the launch goes on, so its wait is explained now. */
void diagnosis_report_status(struct launch_files *files, uint64_t stuck_seconds, const char *hope);

/* If the way that the launch stopped calls for it, logs the analysis's explanation and appends
   its JSON. */
bool diagnosis_explain(const struct launch_files *files, const struct analysis *analysis,
                       void *state, const char *incomplete, struct buffer *json, struct error *err);
