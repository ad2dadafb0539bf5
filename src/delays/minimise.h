/* Switches off as many delay points as a race can do without. */
#pragma once

#include "probes/delay/settings.h"

enum strategy {
    STRATEGY_LINEAR,
    STRATEGY_BISECT,
};

/* Ends with NULL. */
extern const char *const strategy_names[];

struct minimiser {
    struct delay_point **points; /* those that are on, and known to be enough for the race */
    size_t count;

    /* Tries the points as they are now switched. Returns false to stop the search. */
    bool (*try_points)(void *context, bool *shows, struct error *err);
    void *context;
};

/* Even if it is stopped, it leaves on the fewest points that it has seen to be enough. */
bool minimise(struct minimiser *minimiser, enum strategy strategy, struct error *err);
