/* A traced kernel's instruction table and cubin dump. The table waits for nvdisasm, so both are
   made off the launch path. */
#pragma once

#include "inject/kernel/kernel.h"

/* Starts the work on another thread. */
void kernel_text_prefetch(struct kernel *kernel);

/* The kernel's facts with their table; it waits for that if need be. NULL if memory runs out. */
const struct trace_kernel *kernel_text_get(struct kernel *kernel);

void kernel_text_free(struct kernel_text *text);
