/* Makes kernels' listings and cubin dumps off the launch path, since a listing waits for nvdisasm.
 */
#pragma once

#include "inject/kernel/kernel.h"

/* Starts the work on another thread. */
void kernel_listing_prefetch(struct kernel *kernel);

/* The kernel's info with its instructions; it waits for those if need be. NULL if memory runs out.
 */
const struct trace_kernel *kernel_listing_get(struct kernel *kernel);
