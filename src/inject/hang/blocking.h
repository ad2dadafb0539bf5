/* Whether the host is waiting for the GPU. One that is not may yet copy to a kernel's flag, or
   launch another kernel that writes it. */
#pragma once

#include "driver/hook.h"

/* Goes around each call that a running kernel can hold up. It suits any call's id. */
extern const struct hook blocking_hook;

/* For the thread that ends the process, and so waits for kernels from now on. */
void blocking_begin(void);

/* Whether some thread has been in one such call for long, or keeps asking whether work has ended.
 */
bool host_is_blocked(void);
