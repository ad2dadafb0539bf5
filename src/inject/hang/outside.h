/* Whether something that the tracer cannot see could still end the waits of the traced kernels.
   A kernel may be waiting for one in another context, so the answer is the whole process's. */
#pragma once

#include "analysis/host_event.h"
#include "base/id_map.h"

/* Takes note of streams and of shared memory. */
void outside_follow(const struct host_event *event);

/* Counts the traced launches that are running, and have warps that send nothing. */
void outside_count_unseen(int change);

/* About once a second, while a context's kernels are stuck. `polled` has the addresses that their
   loops read; see loop_filter.h. The driver can block, so it is asked on another thread. */
void outside_inquire(const struct id_map *polled, int device);

/* What any inquiry has found since the caller last asked, as in "it may yet be ended by ...", or
   NULL. The caller keeps `known_count`, from 0. */
const char *outside_take_cause(uint64_t *known_count);
