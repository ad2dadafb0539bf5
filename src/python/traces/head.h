/* What can be learnt of a trace without reading it through. */
#pragma once

#include "base/buffer.h"

/* Appends an object with `format` and `compression`. */
bool head_append_storage(const char *path, struct buffer *json, struct error *err);

/* The same object with `types`, those of the first records; and where the trace has them, its
   `metadata`, `launch_id`, and `chunks` as [first index, records]. */
bool head_append(const char *path, struct buffer *json, struct error *err);
