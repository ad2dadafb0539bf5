/* The program's allocations, from its host events: those that are live, and the last that it freed.
   Variables, the device's heap and a graph's own allocations are not among them. */
#pragma once

#include "analysis/hang/explanation.h"
#include "base/array.h"

struct allocation {
    uint64_t address;
    uint64_t size;
    uint64_t owner;        /* the context that it ends with, or 0 */
    uint64_t number;       /* of the event that made it */
    uint64_t first_launch; /* launches from this id on come after it was made */
    uint64_t end_launch;   /* likewise for its end; UINT64_MAX while it is live */
};

ARRAY_TYPE(allocation_list, struct allocation);

/* These two are an analysis's `start_run` and `add_host_event`, for HOST_ALLOCATION_EVENTS. */
void *allocation_log_new(void);
void allocation_log_add(void *state, const struct host_event *event);

/* Appends those that were made before the launch. */
void allocation_log_copy(const void *state, uint64_t launch_id, struct allocation_list *list);

/* Says which freed allocation the address lay in, and which live one it is near, if any. */
void allocations_explain(struct explanation *out, const struct allocation_list *list,
                         uint64_t address);
