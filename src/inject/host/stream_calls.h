/* The host events of launches, streams and waits. These describe the launching call that is under
   way, and do nothing unless some analysis needs its events. */
#pragma once

#include "inject/host/events.h"

/* For each launch that it makes. `stream` is as the call's parameters have it. */
void host_add_launch(CUstream stream, uint64_t launch_id, bool is_selected);
void host_decline_launch(uint64_t launch_id);

/* For a graph, ahead of its launches. */
void host_set_branches(bool has_branches);
