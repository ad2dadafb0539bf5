/* Follows a launch under the checks to its end, and counts it. A light launch gets an output only
 * if it sends an event, or waits for long. */
#pragma once

#include "base/range.h"
#include "inject/hang/stalls.h"

struct depth {
    bool is_deep;
    bool is_sampled; /* so only `ctas` are traced */
    bool is_first_of_shape;
    struct range ctas;
};

/* Ahead of the first launch. */
void checked_launches_start(void);

/* Holds the kernel. `watched` needs no `open`. NULL if memory runs out. */
struct event_sink *checked_launch_new(const struct watched_launch *watched,
                                      const struct depth *depth);

/* Once the collectors are flushed: saves the counts and the journal. */
void checked_launches_secure(void);
