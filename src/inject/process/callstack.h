#pragma once

#include "trace/launch.h"

/* Does ahead of the first launch what would need the dynamic loader's lock. */
void callstack_prepare(void);

/* The caller's stack, as CUTRACER_CPU_CALLSTACK asks; it has no frames if that is off. */
struct trace_callstack callstack_capture(void);
void callstack_free(struct trace_callstack *stack);
