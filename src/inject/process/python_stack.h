/* The calling thread's Python frames, read without the GIL. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"

#include <stdint.h>

struct python_frame {
    char *file;
    char *name;
    char *qualified_name;
    uint32_t line;
    char *module; /* the class of the nn.Module that this frame calls, or NULL */
};

ARRAY_TYPE(python_frames, struct python_frame);

/* Looks for an interpreter in the process. Without a known one there are no frames. */
void python_stack_prepare(void);

/* Stands for all that python_stack_read would give, and is much quicker. */
uint64_t python_stack_hash(void);

/* Innermost first. */
void python_stack_read(struct python_frames *frames);
void python_frames_free(struct python_frames *frames);
