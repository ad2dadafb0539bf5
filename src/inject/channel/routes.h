/* The numbers that tell which launch a chunk belongs to; see collector.h. A quiet twin's route also
   names its tally, so it is used again once nothing holds it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The caller holds the result. 0 if every tally is in use. */
uint32_t route_new(bool is_quiet);

/* These accept any route, and 0. */
void route_hold(uint32_t route);
void route_release(uint32_t route);

/* The number of a quiet route's tally. */
uint32_t route_tally(uint32_t route);
