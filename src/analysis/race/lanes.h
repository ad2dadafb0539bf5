/* Works out which bytes the lanes of a load, store or atomic use, and what they store there. */
#pragma once

#include "analysis/race/replay.h"

void access_perform(const struct warp_step *step);
