/* Ends the process when kernels deadlock, run too long or fall silent. Each collector has one,
   which judges the launches that have begun in its context. It makes no CUDA call. */
#pragma once

#include "inject/hang/monitor.h"

/* Start from zeros. */
struct watchdog {
    struct id_map running; /* struct hang_monitor, by its address */
    struct buffer kept;    /* the monitors' scratch */
    bool has_heard;        /* any event, since the last check */
    bool has_advanced;     /* any that was no repeat */

    uint64_t last_check;
    uint64_t heard_count; /* the whole process's counts of those two, at the last check */
    uint64_t advance_count;
    uint64_t silent_for; /* nanoseconds */
    uint64_t stuck_for;
    unsigned hits;
    struct id_map polled; /* see fold.h */
    const char *hope;     /* see outside.h */
    uint64_t hope_count;
    unsigned last_hopeful_hit;

    /* Launches that were given up before they began. */
    uint64_t queued_count;
    uint64_t first_queued;
    char first_queued_name[200];
};

void watchdog_add(struct watchdog *watchdog, struct hang_monitor *monitor);
void watchdog_remove(struct watchdog *watchdog, struct hang_monitor *monitor);
void watchdog_free(struct watchdog *watchdog);

/* Where to note what loops read, or NULL while kernels advance. */
struct id_map *watchdog_polled(struct watchdog *watchdog);

/* A queue can hold thousands of launches, so one line tells of them, after all that is said of
   those that were running. */
void watchdog_add_queued(struct watchdog *watchdog, const struct launch_files *files);
void watchdog_report_queue(struct watchdog *watchdog, const char *reason);

/* After each sweep. Returns why the running launches are to be abandoned now, or NULL. */
const char *watchdog_check(struct watchdog *watchdog);

/* Why the process is being ended, or NULL. Any thread may ask. */
const char *watchdog_verdict(void);

/* If the process is being ended, waits until SIGTERM has been sent. */
void watchdog_await_signal(void);
