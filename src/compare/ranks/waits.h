/* Which instructions say nothing about a thread's path: those of a loop that only waits, whose
   passes depend on timing, and branches, since the next instruction shows where one led. */
#pragma once

#include "trace/launch.h"

/* A flag for each opcode_id, for the caller to free. NULL if memory runs out. Without the
   instructions' encodings, none is set. */
bool *find_uninformative(const struct trace_kernel *kernel);
