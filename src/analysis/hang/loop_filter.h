/* Takes the repeats of unchanged loops out of a launch's events, and tells whether it advances.
 *
 * An event *repeats* if the warp has sent one with the same site, lanes and values since it last
 * did anything new. The counter of a finite loop makes something new in every pass, however loops
 * nest, so only a warp that waits can repeat itself for long. Repeats are held back until the warp
 * moves on, or has made so many that it must be waiting. Whole passes are then dropped, so what is
 * kept is still a path that the warp could have taken. */
#pragma once

#include "base/id_map.h"
#include "code/decoded.h"
#include "sass/waiting.h"
#include "trace/wire.h"

struct folded {
    uint64_t loops;
    uint64_t records;
};

/* Set the first three members; the rest start as zeros. */
struct loop_filter {
    const struct wire_plan *plan;
    const struct trace_launch *launch;
    struct decoded code;
    struct id_map warps;
    struct folded folded;
    /* If set, its values become global addresses that repeats read: some of every allocation. */
    struct id_map *polled;
    /* Gains the enum loop_trait of what runs, until it has LOOP_WORKS. The caller may reset it. */
    unsigned traits;
};

/* Appends to `kept` those of a warp's events that are to be written now. Returns whether any was no
   repeat. */
bool loop_filter_add(struct loop_filter *filter, uint32_t number, const uint32_t *events,
                     size_t word_count, struct event_words *kept);

/* Appends what was held back, and forgets the warp. */
void loop_filter_end_warp(struct loop_filter *filter, uint32_t number, struct event_words *kept);

/* Once every warp in `warps` has been ended. */
void loop_filter_free(struct loop_filter *filter);
