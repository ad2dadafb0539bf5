/* Watches the launches that the watchdog cannot follow by their events: light ones, and those with
 * blocks outside their sample. A thread times them, and names those that run for long. Their marks
 * then tell where they wait, and one that is stuck is handed to the watchdog. */
#pragma once

#include "inject/hang/watchdog.h"

/* Set the first group of members; the rest start as zeros. */
struct watched_launch {
    struct watchdog *watchdog;
    struct kernel *kernel;
    struct trace_launch info;
    uint32_t route;
    uint64_t stream; /* see streams_key */
    /* What the watchdog knows it by, with an output. NULL if there can be none. */
    struct running_launch *(*open)(struct watched_launch *launch);

    /* The collector's. */
    uint64_t began;
    struct running_launch *running;
    bool was_adopted; /* see streams_adopt_launch */
    bool was_explained;

    /* Under the module's lock. */
    struct watched_launch *older, *newer;
    bool has_begun;
    bool is_followed; /* by the watchdog, through its events */
    bool is_unseen;   /* see outside_count_unseen */
    bool is_stuck;
    uint64_t running_for;
};

/* Ahead of the first launch. `each_tick` is called a few times a second. */
void stalls_start(void (*each_tick)(void));

/* A watchdog's `review`. */
void stalls_review(struct watchdog *watchdog);

void stalls_add(struct watched_launch *launch);

/* `is_unseen` if some of its warps send no event of their progress. */
void stalls_begin(struct watched_launch *launch, bool is_unseen);
void stalls_set_followed(struct watched_launch *launch, bool is_followed);

/* Ahead of the end of a launch's output, if that comes before its own. */
void stalls_lose_sight(struct watched_launch *launch);

/* Ahead of the end of the launch's sink. `has_ended` unless it was given up. */
void stalls_remove(struct watched_launch *launch, bool has_ended);
