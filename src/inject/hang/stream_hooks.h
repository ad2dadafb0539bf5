/* Follows what is put in each stream, and what it waits for, and notes that in streams.h. */
#pragma once

#include "driver/hook.h"
#include "inject/hang/streams.h"

/* For each launch that the current call makes. `stream` is as the call's parameters have it. */
void stream_hooks_add_launch(CUstream stream, uint64_t launch_id, bool is_selected);
void stream_hooks_decline_launch(uint64_t launch_id);

extern const struct hook stream_hooks[];
