/* Ends the process when kernels deadlock, run too long or fall silent. Each collector has one,
   which judges the launches that have begun in its context. It makes no CUDA call. */
#pragma once

#include "inject/channel/collector.h"
#include "inject/hang/mark_reader.h"
#include "inject/output/output.h"

/* What a launch's hang monitor tells the watchdog. */
struct running_launch {
    struct output *output;
    uint64_t began;       /* 0 while the launch is queued */
    bool has_warps;       /* the last one that was heard of has not ended */
    struct id_map parked; /* warps that wait for the end of an earlier launch */
    bool is_monitored;    /* so it stays among the running ones */
    bool is_stuck;        /* by its marks */
    const char *doubt;    /* what may yet end that wait, although no mark shows it */
};

struct watchdog {
    struct supervisor supervisor;
    struct id_map running;   /* struct running_launch, by its address */
    struct event_words kept; /* the monitors' scratch */
    bool has_heard;          /* any event, since the last check */
    bool has_advanced;       /* any that was no repeat */
    unsigned traits;         /* of their instructions; see loop_filter.h */

    uint64_t last_check;
    uint64_t heard_count; /* the whole process's counts of those two, at the last check */
    uint64_t advance_count;
    uint64_t silent_for; /* nanoseconds */
    uint64_t stuck_for;
    uint64_t workless_for; /* with no store, no synchronisation and no warp's end */
    bool has_explained;    /* in that time */
    unsigned hits;
    struct id_map polled;      /* see loop_filter.h */
    const char *outside_cause; /* see outside.h */
    uint64_t cause_count;
    unsigned last_hit_with_cause;

    /* Under the checks; see stalls.h. `review` is called ahead of each check. */
    void (*review)(struct watchdog *watchdog);
    struct mark_reader *marks;
    uint64_t ended_count; /* of the process's launches, when the marks were last judged */

    /* Launches that were given up before they began. */
    uint64_t queued_count;
    uint64_t first_queued;
    char first_queued_name[200];
};

/* NULL if memory runs out. */
struct watchdog *watchdog_new(void);

/* Accepts NULL. */
void watchdog_free(struct watchdog *watchdog);

void watchdog_add(struct watchdog *watchdog, struct running_launch *launch);
void watchdog_remove(struct watchdog *watchdog, struct running_launch *launch);

/* For a launch whose marks have been read. `doubt` may be NULL. */
void watchdog_set_stuck(struct watchdog *watchdog, struct running_launch *launch, bool is_stuck,
                        const char *doubt);
void watchdog_note_poll(struct watchdog *watchdog, uint64_t address);

/* Where to note what loops read, or NULL while kernels advance. */
struct id_map *watchdog_polled(struct watchdog *watchdog);

/* A queue can hold thousands of launches, so one line tells of them, after all that is said of
   those that were running. */
void watchdog_add_queued(struct watchdog *watchdog, const struct launch_files *files);
