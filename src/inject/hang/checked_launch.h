/* Follows a launch under the checks to its end, and counts it. A light launch gets an output only
 * if it sends an event. The watchdog sees only deep launches' traced warps, so a thread times all
 * the others, and names those that run for long. */
#pragma once

#include "inject/hang/watchdog.h"

/* The word that the GPU sets after a sampled launch, whose other blocks do not tell of their end.
   Zeros for none. */
struct end_mark {
    _Atomic uint32_t *word;
    CUdeviceptr address;
    uint32_t value;
};

/* Ahead of the first launch. */
void checked_launches_start(void);

/* Holds the kernel. NULL if memory runs out. */
struct event_sink *checked_launch_new(struct watchdog *watchdog, struct kernel *kernel,
                                      const struct trace_launch *info, struct end_mark mark,
                                      bool is_first_of_shape);

/* Once the collectors are flushed: saves the counts and the journal. Returns whether no
   launch is left that waits only for its mark. */
bool checked_launches_secure(void);

/* Once the context's collector has settled: gives up on the sampled launches that are left. */
void checked_launches_settle(CUcontext context, struct stop stop);
