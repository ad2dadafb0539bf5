/* The calling thread's native frames. */
#pragma once

#include "base/array.h"
#include "run/origin.h"

struct native_return {
    uintptr_t address;
    const uintptr_t *slot; /* where on the stack it is kept; NULL if that is unknown */
};

ARRAY_TYPE(native_stack, struct native_return);

/* It lasts as long as the process. */
struct native_frame {
    const char *text;     /* as in `cpu_callstack`; NULL for a frame of the tracer's own */
    const char *function; /* NULL unless it is exported */
    struct caller caller; /* has no object in a library of the system, CUDA or a wheel */
};

void native_stack_prepare(void);

/* The calls that led to the function whose frame is at `innermost`, innermost first. */
void native_stack_unwind(struct native_stack *stack, const void *innermost);

/* Whether unwinding again, from the same `innermost`, would give the same. It is far quicker. */
bool native_stack_is_current(const struct native_stack *stack);

/* `generation` is from code_symbols_generation. NULL if memory runs out. */
const struct native_frame *native_frame_at(uintptr_t address, uint64_t generation);
