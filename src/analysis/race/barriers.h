/* A block's named barriers, of which __syncthreads is the first, and the cluster's barrier. */
#pragma once

#include "analysis/race/replay.h"

void barrier_reach(const struct warp_step *step);
void warpgroup_barrier_reach(const struct warp_step *step);
void cluster_barrier_reach(const struct warp_step *step);
void cluster_barrier_wait(const struct warp_step *step);

/* Threads that have exited are no longer waited for. */
void barriers_exit(const struct warp_step *step);

/* Whether the step's warp is free to go on. If so, it has learnt what the others did. */
bool barriers_let_pass(const struct warp_step *step);
