/* A green context has no modules of its own: it runs those of its device's primary context. CUPTI
   names the primary one in its place, but a graph's node names the green one. */
#pragma once

#include "driver/hook.h"

/* Any other context stands for itself. */
CUcontext context_behind(CUcontext handle);

extern const struct hook green_context_hooks[];
