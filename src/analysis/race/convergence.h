/* Order among the lanes of one warp: which have run together, and when they last synchronised. */
#pragma once

#include "analysis/race/replay.h"

/* Notes which lanes take the step together, and whether a __syncwarp may lie before it. */
void convergence_step(const struct warp_step *step);

void convergence_sync(const struct warp_step *step);

/* Whether an earlier access by the step's own warp comes before it. */
bool convergence_orders(const struct warp_step *step, const struct access *earlier);
