/* A block's named barriers, of which __syncthreads is the first, and the cluster's barrier. */
#pragma once

#include "analysis/race/replay.h"

void barrier_reach(const struct event *event);
void warpgroup_barrier_reach(const struct event *event);
void cluster_barrier_reach(const struct event *event);
void cluster_barrier_wait(const struct event *event);

/* Threads that have exited are no longer waited for. */
void barriers_exit(const struct event *event);

/* Whether the event's warp is free to go on. If so, it has learnt what the others did. */
bool barriers_let_pass(const struct event *event);
