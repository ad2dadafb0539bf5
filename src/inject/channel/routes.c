#include "inject/channel/routes.h"

#include "trace/channel_layout.h"

#include <stdatomic.h>

#define QUIET (UINT32_C(1) << 31)

static atomic_uint next_route;
static atomic_uint next_tally;
static atomic_uint holders[CHANNEL_TALLIES];

uint32_t route_new(bool is_quiet)
{
    if (!is_quiet)
        return atomic_fetch_add(&next_route, 1) % (QUIET - 1) + 1;
    for (uint32_t tries = 0; tries < CHANNEL_TALLIES; tries++) {
        uint32_t tally = atomic_fetch_add(&next_tally, 1) % CHANNEL_TALLIES;
        if (atomic_compare_exchange_strong(&holders[tally], &(unsigned){0}, 1))
            return QUIET | tally;
    }
    return 0;
}

void route_hold(uint32_t route)
{
    if (route & QUIET)
        holders[route % CHANNEL_TALLIES]++;
}

void route_release(uint32_t route)
{
    if (route & QUIET)
        holders[route % CHANNEL_TALLIES]--;
}

uint32_t route_tally(uint32_t route)
{
    return route % CHANNEL_TALLIES;
}
