/* Runs the logged events once more, against the values of their words. An event waits for those
 * that come before it in its cluster, and a read also for the value that it saw. Writes that saw
 * nothing run as late as they can, so that they overwrite nothing which is still to be read. */
#include "analysis/race/history.h"
#include "base/hash.h"

/* One value of one place. The lists are chained through `chain`, and may hold events that have
   run since. */
struct state {
    uint32_t readers;
    uint32_t atomics;
    uint32_t last_write;
    uint32_t writer;  /* one of the events that write it, or 0 */
    bool has_writers; /* of several warps */
};

struct turn {
    uint32_t chain;
    uint32_t followers; /* events of other warps that wait for it */
};

/* Ways to go on when no event can, from the safest. The first three are taken by all at once. */
enum way {
    WAY_EARLIER_VALUE, /* a read saw a value that has been overwritten since */
    WAY_FAILED_POLL,
    WAY_DATA,        /* the load waits for nothing, so it may have seen the word's first value */
    WAY_FIRST_VALUE, /* the word held this value before the launch */
    WAY_ATOMIC,      /* a write is missing from the trace, or the schedule has gone wrong */
    WAY_ANY,
};

ARRAY_TYPE(event_list, uint32_t);

struct scheduler {
    struct history *history;
    struct turn *turns;
    struct id_map states;
    struct event_list ready, atomics, blind, waiting;
    size_t blind_start;
    uint32_t position;
    struct state spare;
};

/* Reads whose value is not in the trace wait under this one, for any write. */
#define ANY_VALUE (UINT64_C(1) << 32)

static struct state *state_of(struct scheduler *scheduler, uint32_t event, uint64_t value)
{
    uint64_t key = hash_mix(hash_mix(scheduler->history->events[event].address) + value);
    struct state *state = id_map_obtain(&scheduler->states, key, sizeof *state);
    scheduler->history->failed |= !state;
    return state ? state : &scheduler->spare;
}

static void enlist(struct scheduler *scheduler, uint32_t *list, uint32_t event)
{
    scheduler->turns[event].chain = *list;
    *list = event;
}

static void wake(struct scheduler *scheduler, uint32_t *list)
{
    for (; *list; *list = scheduler->turns[*list].chain)
        array_push(&scheduler->ready, *list);
}

static void set_value(struct scheduler *scheduler, uint32_t event, uint32_t value)
{
    struct place *place = scheduler->history->links[event].place;
    struct state *state = state_of(scheduler, event, value);
    place->value = value;
    place->knows_value = true;
    state->last_write = place->last_write;
    wake(scheduler, &state->readers);
    wake(scheduler, &state->atomics);
}

static void run(struct scheduler *scheduler, uint32_t index, uint32_t source)
{
    struct history *history = scheduler->history;
    const struct event *event = &history->events[index];
    struct links *links = &history->links[index];
    struct place *place = links->place;
    links->source = source;
    links->position = ++scheduler->position;
    history->schedule[links->position] = index;
    wake(scheduler, &scheduler->turns[index].followers);
    if (links->next)
        array_push(&scheduler->ready, links->next);
    if (!event->writes || place_is_lock(place))
        return;

    uint32_t value = event->value;
    place->last_write = index;
    wake(scheduler, &state_of(scheduler, index, ANY_VALUE)->readers);
    if (event->knows_value ||
        (place->knows_value &&
         sass_atomic_apply(&event_operation(history, index)->insn, place->value, &value)))
        set_value(scheduler, index, value);
    else
        place->knows_value = false;
}

/* The position of the latest write to its place that the event's warp has made or seen. */
static uint32_t floor_of(const struct history *history, uint32_t event)
{
    uint32_t here = history->links[event].here;
    return history->links[history->events[here].writes ? here : history->links[here].source]
        .position;
}

static bool sees_value(const struct history *history, uint32_t event)
{
    const struct place *place = history->links[event].place;
    /* A loop that has ended is taken to have seen a write that is new to it. */
    if (!history->events[event].knows_seen)
        return history->links[place->last_write].position > floor_of(history, event);
    return place->knows_value && place->value == history->events[event].seen;
}

static bool is_one_warp(const struct history *history, uint32_t one, uint32_t other)
{
    return history->events[one].cluster == history->events[other].cluster &&
           history->events[one].warp == history->events[other].warp;
}

/* Whether no warp writes the value, but for the reader's own later on. It then saw what the word
   held before the launch, or a store that is not in the log. */
static bool sees_unwritten_value(struct scheduler *scheduler, uint32_t index)
{
    const struct event *event = &scheduler->history->events[index];
    if (!event->knows_seen || event->writes || scheduler->history->links[index].place->has_atomics)
        return false;
    const struct state *state = state_of(scheduler, index, event->seen);
    return !state->writer || (!state->has_writers && !state->last_write &&
                              is_one_warp(scheduler->history, state->writer, index));
}

static void examine(struct scheduler *scheduler, uint32_t index)
{
    struct history *history = scheduler->history;
    const struct flags *flags = history->replay->flags;
    const struct event *event = &history->events[index];
    struct place *place = history->links[index].place;
    for (uint32_t warp = 0; warp < flags->warps; warp++) {
        uint32_t earlier = view_latest(flags, event->view, SIGHT_PLAIN, warp);
        if (earlier && !history->links[earlier].position) {
            enlist(scheduler, &scheduler->turns[earlier].followers, index);
            return;
        }
    }
    if (place_is_lock(place) || !place->has_reads) {
        run(scheduler, index, 0);
    } else if (sees_unwritten_value(scheduler, index)) {
        place->is_doubtful |= floor_of(history, index) && !event->is_retried;
        run(scheduler, index, 0);
    } else if (event->writes && !event->knows_seen) {
        array_push(&scheduler->blind, index);
    } else if (!sees_value(history, index)) {
        struct state *state =
            state_of(scheduler, index, event->knows_seen ? event->seen : ANY_VALUE);
        enlist(scheduler, event->writes ? &state->atomics : &state->readers, index);
        array_push(&scheduler->waiting, index);
    } else if (event->writes) {
        array_push(&scheduler->atomics, index);
    } else {
        run(scheduler, index, place->last_write);
    }
}

static void run_atomic(struct scheduler *scheduler, uint32_t index)
{
    struct place *place = scheduler->history->links[index].place;
    if (sees_value(scheduler->history, index)) {
        run(scheduler, index, place->last_write);
    } else {
        place->is_doubtful = true; /* another could go first, and did */
        examine(scheduler, index);
    }
}

static void run_blind(struct scheduler *scheduler, uint32_t index)
{
    const struct history *history = scheduler->history;
    bool builds = event_operation(history, index)->is_atomic;
    run(scheduler, index, builds ? history->links[index].place->last_write : 0);
}

static enum way way_for(struct scheduler *scheduler, uint32_t index, uint32_t *source)
{
    const struct history *history = scheduler->history;
    const struct event *event = &history->events[index];
    const struct place *place = history->links[index].place;
    *source = 0;
    if (event->writes)
        return place->last_write ? WAY_ATOMIC : WAY_FIRST_VALUE;
    if (!event->knows_seen)
        return WAY_ANY;
    const struct state *state = state_of(scheduler, index, event->seen);
    uint32_t floor = floor_of(history, index);
    if (state->last_write && history->links[state->last_write].position >= floor) {
        *source = state->last_write;
        return WAY_EARLIER_VALUE;
    }
    if (!state->writer && !floor && !place->blind_sum && !place->is_doubtful)
        return WAY_EARLIER_VALUE;
    if (event->is_retried)
        return WAY_FAILED_POLL;
    if (!event_operation(history, index)->awaits && !place->has_atomics)
        return WAY_DATA;
    if (!state->writer && event->seen && event_operation(history, place->last_write)->is_atomic)
        return WAY_ATOMIC;
    return !floor && !event->seen ? WAY_FIRST_VALUE : WAY_ANY;
}

/* False if nothing waits. Counters mostly go up, so the nearest value above is tried first. */
static bool find_a_way(struct scheduler *scheduler)
{
    struct history *history = scheduler->history;
    struct event_list *waiting = &scheduler->waiting;
    uint64_t least = UINT64_MAX;
    uint32_t chosen = 0, source;
    size_t kept = 0;
    for (size_t i = 0; i < waiting->count && history_step(history); i++) {
        uint32_t index = waiting->items[i];
        if (history->links[index].position)
            continue;
        waiting->items[kept++] = index;
        uint64_t cost = (uint64_t)way_for(scheduler, index, &source) << 32 |
                        (history->events[index].seen - history->links[index].place->value);
        chosen = cost < least ? index : chosen;
        least = cost < least ? cost : least;
    }
    waiting->count = kept;
    enum way way = (enum way)(least >> 32);
    if (chosen && way >= WAY_FIRST_VALUE) {
        struct place *place = history->links[chosen].place;
        place->is_doubtful |= way > WAY_FIRST_VALUE;
        run(scheduler, chosen, way == WAY_ATOMIC ? place->last_write : 0);
    }
    for (size_t i = 0; way < WAY_FIRST_VALUE && i < kept; i++) {
        uint32_t index = waiting->items[i];
        if (history->links[index].position || way_for(scheduler, index, &source) != way)
            continue;
        history->links[index].place->is_doubtful |= way == WAY_DATA && history->events[index].seen;
        run(scheduler, index, source);
    }
    return chosen;
}

/* A word starts with a value that was seen and never written. A counter whose additions return
   nothing starts where they lead to the furthest value seen. */
static void find_first_values(struct scheduler *scheduler)
{
    struct history *history = scheduler->history;
    const struct replay *replay = history->replay;
    const uint32_t *grid = replay->launch->grid;
    bool lacks_blocks = replay->started_blocks < (uint64_t)grid[0] * grid[1] * grid[2];
    for (uint32_t i = 1; i < history->count; i++) {
        const struct event *event = &history->events[i];
        struct place *place = history->links[i].place;
        if (!event->writes || !place->has_reads)
            continue;
        if (event->knows_value) {
            struct state *state = state_of(scheduler, i, event->value);
            state->has_writers |= state->writer && !is_one_warp(history, state->writer, i);
            state->writer = i;
        } else if (event_operation(history, i)->atomic == ATOMIC_ADD) {
            place->blind_sum += (int32_t)event->value;
        } else {
            place->is_doubtful = true;
        }
    }
    for (uint32_t i = 1; i < history->count; i++) {
        const struct event *event = &history->events[i];
        struct place *place = history->links[i].place;
        if (place_is_lock(place) || !event->knows_seen)
            continue;
        bool is_foreign = !place->blind_sum && !state_of(scheduler, i, event->seen)->writer;
        /* A second such value, or one from a block that was left out, has an unknown writer. */
        if (is_foreign && !event->is_retried &&
            ((place->knows_value && place->value != event->seen) || (event->seen && lacks_blocks)))
            place->is_doubtful = true;
        if (place->knows_value)
            continue;
        int64_t start =
            (place->blind_sum > 0 ? place->most_seen : place->least_seen) - place->blind_sum;
        if (place->blind_sum || place->is_doubtful)
            set_value(scheduler, i, place->blind_sum && start > 0 ? (uint32_t)start : 0);
        else if (is_foreign)
            set_value(scheduler, i, event->seen);
        else
            place->value = 0;
    }
}

void schedule_events(struct history *history)
{
    struct scheduler scheduler = {history, .turns = calloc(history->count, sizeof(struct turn))};
    history->failed |= !scheduler.turns;
    if (history->failed) {
        free(scheduler.turns);
        return;
    }
    find_first_values(&scheduler);
    for (uint32_t i = history->count; i-- > 1;) {
        if (!history->events[i].previous)
            array_push(&scheduler.ready, i);
    }
    while (history_step(history)) {
        if (scheduler.ready.count) {
            uint32_t index = scheduler.ready.items[--scheduler.ready.count];
            if (!history->links[index].position)
                examine(&scheduler, index);
        } else if (scheduler.atomics.count) {
            run_atomic(&scheduler, scheduler.atomics.items[--scheduler.atomics.count]);
        } else if (scheduler.blind_start < scheduler.blind.count) {
            run_blind(&scheduler, scheduler.blind.items[scheduler.blind_start++]);
        } else if (!find_a_way(&scheduler)) {
            break;
        }
    }
    history->failed |= scheduler.position + 1 != history->count;
    free(scheduler.turns);
    id_map_free_values(&scheduler.states);
    array_free(&scheduler.ready);
    array_free(&scheduler.atomics);
    array_free(&scheduler.blind);
    array_free(&scheduler.waiting);
}
