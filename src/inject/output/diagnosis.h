/* The warp status of a launch that may hang. A worker calls it, in the order of the batches. */
#pragma once

#include "inject/output/launch_files.h"

/* CUTracer's warp status. Unless `stuck_seconds` is 0, its line about a hang goes first. With a
   `outside_cause` (see outside.h) the launch goes on, so its wait is explained now. */
void diagnosis_report_status(struct launch_files *files, uint64_t stuck_seconds,
                             const char *outside_cause);
