/* Ordering through memory: a fence and a write to a flag, then a read of it and a fence.
 *
 * Records do not say which write a read saw, and those of different clusters come in any order.
 * So atomic and volatile accesses are logged as events, and judged once the launch is over:
 * locks.c finds the locks, schedule.c the write that each read saw, and causality.c what follows.
 */
#pragma once

#include "base/array.h"

#include <pthread.h>
#include <stdint.h>

struct warp_step;
struct warp;

/* How far a warp's events are known to come before something. */
enum sight {
    SIGHT_PLAIN,
    SIGHT_BLOCK,  /* with a fence between that acquires from the block */
    SIGHT_DEVICE, /* or from the device */
    SIGHTS,
};

/* The events of a cluster that come before an access: for each sight, each warp's latest. The
   warp's own change most, so they are kept apart from the others, which many views share. */
struct view {
    uint32_t others; /* in `words` */
    uint32_t own[SIGHTS];
    uint32_t warp;
    uint32_t calls; /* that left the traced code before it, counted in its cluster */
};

/* One lane's strong access. Events and views are known by their index, and 0 is none. */
struct event {
    uint64_t address; /* with the cluster's number, if it is in shared memory */
    uint32_t cluster;
    uint32_t step;
    uint32_t opcode_id;
    uint32_t previous; /* of its warp */
    uint32_t view;
    uint32_t release; /* in `words`: the clocks fenced for the block, then for the device */
    uint32_t seen;    /* of a wide access, only the low words are known */
    uint32_t value;   /* that it writes; if !knows_value, the atomic's operand */
    uint16_t warp;    /* in the cluster */
    bool reads : 1;   /* and returns what it saw */
    bool writes : 1;  /* false for an atomic that is known to have changed nothing */
    bool knows_seen : 1;
    bool knows_value : 1;
    bool is_retried : 1; /* its warp did nothing else before it read the word again */
};

struct flags {
    pthread_mutex_t lock; /* for adding to the log */
    uint32_t warps;       /* in a cluster */
    ARRAY(struct event) events;
    ARRAY(struct view) views;
    ARRAY(uint32_t) words;
    ARRAY(uint32_t) calls; /* by cluster */
    bool is_partial;       /* a limit was reached, or the log is otherwise not whole */
};

/* A warp's latest entries in the log. */
struct flag_cursor {
    uint32_t event;
    uint32_t view;
    uint32_t *sights; /* its calls and sights, as they were for that view */
    uint32_t release;
    uint32_t poll;       /* its last step, if that read a flag */
    uint32_t first_poll; /* the event that began this run of such steps */
};

/* `agents` is the length of one layer of a clock. NULL if memory runs out. */
struct flags *flags_new(uint32_t warps, uint32_t agents);
void flags_free(struct flags *flags);

/* Takes in the fences and calls that the warp has passed since its last record. */
void flags_pass(struct warp *warp, unsigned landmarks);

uint32_t flags_view(struct warp *warp);
void flags_log(const struct warp_step *step, uint32_t lanes, const uint64_t *addresses);

static inline uint32_t view_latest(const struct flags *flags, uint32_t index, enum sight sight,
                                   uint32_t warp)
{
    const struct view *view = &flags->views.items[index];
    return warp == view->warp ? view->own[sight]
                              : flags->words.items[view->others + sight * flags->warps + warp];
}
