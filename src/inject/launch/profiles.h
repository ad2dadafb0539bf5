/* `instr_profile`: each kernel's counters add up on the device over all its launches, and are read
   whenever the program has waited for the GPU, and when their context or the program ends. */
#pragma once

#include "inject/kernel/kernel.h"
#include "trace/counter_layout.h"

/* In the current context. Holds the kernel for good. */
struct kernel_profile *profile_new(CUcontext context, struct kernel *kernel,
                                   const struct twin_code *code, struct error *err);

/* For a launch of so many warps. */
struct counter_parameter profile_parameter(struct kernel_profile *profile, uint64_t warps);

/* Before a launch, and if it is then not made. */
void profile_expect(struct kernel_profile *profile, uint64_t threads);
void profile_cancel(struct kernel_profile *profile, uint64_t threads);

/* Puts the counts so far where they outlast the process. */
void profiles_secure(void);

/* Reads the counters that have moved, and writes their reports. If `waits`, it gives running
   kernels a bounded time to end. Not from a resource callback. */
void profiles_save(bool waits);
