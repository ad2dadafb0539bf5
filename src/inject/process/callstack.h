/* Where a launch comes from. Each stack is worked out once, and after that only recognised. */
#pragma once

#include "trace/launch.h"

/* Does ahead of the first launch what would need the dynamic loader's lock. */
void callstack_prepare(void);

/* Gives the launch the caller's stack, as CUTRACER_CPU_CALLSTACK asks, and with `wants_origin` its
   origin and occurrence. The frames last as long as the process. */
void callstack_capture(struct trace_launch *launch, bool wants_origin);

/* Gives the launch an origin that is known already, and its occurrence. */
void callstack_give_origin(struct trace_launch *launch, uint32_t origin);

/* The origin of a call that launches nothing, or 0. */
uint32_t callstack_origin(void);

/* The same from Python's frames alone, so that it takes no lock of the dynamic loader. */
uint32_t callstack_python_origin(void);
