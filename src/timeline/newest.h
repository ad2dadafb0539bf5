/* Which trace a folder stands for when only one is drawn. */
#pragma once

#include "base/buffer.h"

/* Whether the path is a trace or a folder, by its name if it does not exist yet. */
bool names_gpu_trace(const char *path);

/* Appends `path` if it is a trace. For a folder: the trace in or below it that was written last, or
   the native trace beside that one, since only it has the GPU's clocks. */
bool find_newest_trace(const char *path, struct buffer *found, struct error *err);
