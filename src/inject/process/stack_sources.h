/* Each source appends the caller's frames to `frames`, innermost first, each with its terminator,
 * and returns how many there are. */
#pragma once

#include "base/buffer.h"

void native_stack_prepare(void);
size_t native_stack_capture(struct buffer *frames);

/* Looks for an interpreter in the process. Without one there are no Python frames. */
void python_stack_prepare(void);

/* Has frames only if PyTorch is imported and this thread holds the GIL. */
size_t python_stack_capture_in_pytorch(struct buffer *frames);

size_t python_stack_capture_taking_gil(struct buffer *frames);
