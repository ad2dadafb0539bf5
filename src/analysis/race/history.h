/* What is worked out from the log of flags, once the launch is over. */
#pragma once

#include "analysis/race/replay.h"

/* A word that strong accesses use. */
struct place {
    uint32_t value;      /* while scheduling; of a lock, the value that means free */
    uint32_t last_write; /* while scheduling */
    uint32_t open_takes;
    int64_t blind_sum; /* of the additions that return nothing */
    int32_t least_seen, most_seen;
    bool has_reads;
    bool has_atomics;
    bool knows_value;
    bool is_tested; /* what a load or atomic returns from it is compared with something */
    bool is_flag;   /* and the code shows that this was meant to meet a write */
    bool has_take, has_give, is_no_lock;
    bool passes_data; /* a lock, under which one holder reads what another writes */
    bool is_doubtful; /* its events may have come in another order than the schedule's */
};

/* Beside each event. */
struct links {
    struct place *place;
    uint32_t next;     /* of its warp */
    uint32_t here;     /* its warp's previous event at this place */
    uint32_t source;   /* the write that it saw, or that an atomic built on */
    uint32_t position; /* in the schedule, from 1 */
    uint32_t held;     /* the latest take of a lock by its warp that is open after it */
    uint32_t give;     /* for a take: the event that frees the lock again */
};

struct history {
    const struct replay *replay;
    const struct event *events;
    uint32_t count;
    struct links *links;
    uint32_t *schedule; /* events by position */
    struct id_map places;
    uint64_t steps;
    bool failed; /* it ran out of memory, or took too long */
};

enum {
    MAX_HISTORY_STEPS = 400 * 1000 * 1000,
};

static inline bool history_step(struct history *history)
{
    history->failed |= ++history->steps > MAX_HISTORY_STEPS;
    return !history->failed;
}

static inline const struct operation *event_operation(const struct history *history, uint32_t event)
{
    return &history->replay->program.operations[history->events[event].opcode_id];
}

static inline bool place_is_lock(const struct place *place)
{
    return place->has_give && !place->is_no_lock && place->open_takes <= 1;
}

/* Whether a fence for the block or the device lies between the access and the event's write. */
static inline bool event_releases(const struct history *history, uint32_t event,
                                  const struct access *access, bool is_far)
{
    const struct replay *replay = history->replay;
    size_t clock = history->events[event].release + (is_far ? replay->layout.agents : 0);
    return replay->flags->words.items[clock + access->agent] >= access->clock;
}

/* A lock is a word that each warp changes from one value with an atomic, and then changes back. */
void locks_find(struct history *history);

enum protection {
    PROTECTION_NONE,
    PROTECTION_NO_RELEASE, /* both hold one lock, but a fence is missing or too narrow */
    PROTECTION_NO_ACQUIRE,
    PROTECTION_WHOLE,
};

/* Holders may come in any order, so each needs both fences, whichever was first in this run. */
enum protection locks_protect(struct history *history, const struct access accesses[2],
                              bool is_far);

/* A lock that keeps the access apart from those of any other holder that has one, or NULL. */
const struct place *locks_guard(struct history *history, const struct access *access);

/* Finds an order of the events in which each read sees what it saw on the GPU. */
void schedule_events(struct history *history);
