/* Order among the lanes of one warp: lanes that run an instruction together have synchronised. */
#pragma once

#include "analysis/race/replay.h"

/* These lanes take the warp's current step together. */
void convergence_note(struct warp *warp, uint32_t lanes);

void convergence_sync(const struct warp_step *step);

/* Whether an earlier access by the step's own warp comes before it. */
bool convergence_orders(const struct warp_step *step, const struct access *earlier);
