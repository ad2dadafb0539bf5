/* Asking the driver whether a stream or a context is busy spoils a graph that is being captured. */
#pragma once

#include "driver/hook.h"

/* False if a capture is under way. Otherwise none begins until captures_allow. */
bool captures_forbid(void);
void captures_allow(void);

extern const struct hook capture_hooks[];
