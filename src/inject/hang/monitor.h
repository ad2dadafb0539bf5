/* Stands between the collector and one launch's output. It tells the watchdog what it sees, folds
   unchanged loops for `deadlock_detection`, and holds events back for `flight_recorder`. All of it
   runs on the collector's thread. */
#pragma once

#include "analysis/hang/loop_filter.h"
#include "inject/channel/channel.h"
#include "inject/output/output.h"

struct watchdog;

/* Set the first two members; the rest start as zeros, and hold nothing until the launch begins. */
struct hang_monitor {
    struct watchdog *watchdog;
    struct output *output;
    uint64_t began;       /* 0 while the launch is queued */
    bool holds_chunks;    /* some warp has since the last check, and so is running */
    struct id_map parked; /* warps that wait for the end of an earlier launch */
    struct loop_filter filter;
    struct id_map last_events; /* see last_events.h */
};

/* Leaves in the delivery the events that are to be written now. They last until the next call. */
void monitor_filter(struct hang_monitor *monitor, struct delivery *delivery);

/* How many of the words that a sweep sees in a warp's chunk can be trusted. */
size_t monitor_settled_words(const struct hang_monitor *monitor, const uint32_t *events,
                             size_t word_count);

/* Ahead of monitor_filter, for events that a sweep took from a chunk that its warp still holds. */
void monitor_note_sweep(struct hang_monitor *monitor, const struct delivery *delivery);

/* Gives the output what was held back. Call it ahead of output_finish. */
void monitor_end(struct hang_monitor *monitor, bool is_incomplete);
