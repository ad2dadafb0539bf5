#pragma once

#include "driver/hook.h"

#include <stdint.h>

/* Whether the program has shared this device memory with another process or device, or has it
   from one. It makes no CUDA call. */
bool memory_is_shared(uint64_t address);

extern const struct hook sharing_hooks[];
