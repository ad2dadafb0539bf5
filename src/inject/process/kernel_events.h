/* cutracer_kernel_events_<time>.ndjson: a line for every launch. Keys are in byte order. */
#pragma once

#include "trace/launch.h"

void kernel_events_open(void);
void kernel_events_write(const struct trace_launch *launch, uint64_t stream);
