/* Tells hook_streams.c of the launches that the current call makes. */
#pragma once

#include "inject/hang/streams.h"

/* `stream` is as the call's parameters have it. */
void stream_hooks_add_launch(CUstream stream, uint64_t launch_id, bool is_selected);
void stream_hooks_decline_launch(uint64_t launch_id);
