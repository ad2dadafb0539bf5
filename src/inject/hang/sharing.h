#pragma once

#include "analysis/host_event.h"

/* Takes HOST_SHARING_EVENTS, and ignores the others. */
void sharing_follow(const struct host_event *event);

/* Whether the program has shared this device memory with another process or device, or has it
   from one. It makes no CUDA call. */
bool memory_is_shared(uint64_t address);
