/* The process's side of `random_delay`: its seed, the file that it replays or dumps, and its log
   lines. All of these do nothing unless the mode is on. */
#pragma once

#include "inject/kernel/kernel.h"

/* Reads the file to replay and settles the seed. False if that is fatal. */
bool delays_start(struct error *err);

/* Ahead of each run of the kernel's twin. The first waits until the dump has its points. */
void delays_before_launch(struct kernel *kernel, const struct trace_launch *launch);

/* At exit: warns if the replayed file was for another program. */
void delays_finish(void);
