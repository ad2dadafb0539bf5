/* Tells the user's line from a launch's frames, and keeps each distinct origin once. */
#pragma once

#include "base/demangle.h"
#include "inject/process/native_stack.h"
#include "inject/process/python_stack.h"
#include "trace/launch.h"

struct launch_frames {
    struct python_frames python;
    ARRAY(const struct native_frame *) native; /* innermost first, without the tracer's own */
};

/* Appends a frame as `cpu_callstack` has it. */
void python_frame_append(const struct python_frame *frame, struct buffer *text);

/* Appends the operators that are running, innermost first, each with a space after it. */
void origins_list_operators(const struct launch_frames *frames, struct buffer *operators);

/* Returns the origin's id, or 0 for none. A new one is written to the manifest. `node` is the
   autograd node that is running, or NULL, and `forward` is the origin that made it, or 0. */
uint32_t origins_add(const struct launch_frames *frames, const char *kernel, const char *node,
                     uint32_t forward);

/* Appends words such as "train.py:31 in step", or none. */
void origins_append(uint32_t id, struct buffer *text);

/* For a message. */
struct launch_words {
    char kernel[MAX_SHORT_NAME + 1];
    char origin[600]; /* ", launched from ...", or empty */
};

struct launch_words origins_describe(const struct trace_launch *launch);
