/* A traced kernel's instruction table and cubin dump. The table waits for nvdisasm, so both are
   made off the launch path. */
#pragma once

#include "inject/kernel/kernel.h"

/* Starts the work on another thread. */
void kernel_listing_prefetch(struct kernel *kernel);

/* The kernel's info with their table; it waits for that if need be. NULL if memory runs out. */
const struct trace_kernel *kernel_listing_get(struct kernel *kernel);

void kernel_listing_free(struct kernel_listing *listing);
