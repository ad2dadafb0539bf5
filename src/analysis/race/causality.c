/* A question is answered by a sweep back through the schedule, from the reads that come before the
 * second access to the writes that they saw, and on to the reads that came before those. */
#include "analysis/race/causality.h"

#include "base/hash.h"
#include "base/util.h"

#define SEVERAL_BLOCKS UINT64_MAX

/* How surely something comes before the second access, if it is of `block` or of another. */
struct reach {
    uint64_t block;
    uint8_t near, far; /* enum order */
};

struct mark {
    uint32_t sweep;
    struct reach read;  /* for what its read, and its warp's earlier ones, saw */
    struct reach write; /* for what its write released */
};

/* The events in which one warp writes. */
ARRAY_TYPE(writes, uint32_t);

static uint64_t block_of(const struct history *history, uint32_t event)
{
    const struct event *each = &history->events[event];
    return (uint64_t)each->cluster * MAX_CLUSTER_BLOCKS + each->warp / history->replay->block_warps;
}

static void link_event(struct causality *causality, struct id_map *latest, uint32_t index)
{
    struct history *history = &causality->history;
    const struct event *event = &history->events[index];
    const struct operation *operation = event_operation(history, index);
    uint64_t key =
        hash_mix(hash_mix(event->address) + ((uint64_t)event->cluster << 16 | event->warp));
    struct place *place = id_map_obtain(&history->places, event->address, sizeof *place);
    uint32_t *here = id_map_obtain(latest, key, sizeof *here);
    struct writes *writes = id_map_obtain(&causality->clusters, event->cluster,
                                          history->replay->flags->warps * sizeof *writes);
    if (!place || !here || !writes || (event->writes && !array_push(&writes[event->warp], index))) {
        history->failed = true;
        return;
    }
    history->links[index] = (struct links){.place = place, .here = *here};
    history->links[event->previous].next = event->previous ? index : 0;
    *here = index;

    int32_t seen = (int32_t)event->seen;
    if (event->reads && (!place->has_reads || seen < place->least_seen))
        place->least_seen = seen;
    if (event->reads && (!place->has_reads || seen > place->most_seen))
        place->most_seen = seen;
    place->has_reads |= event->reads;
    place->has_atomics |= operation->is_atomic;
    place->is_tested |= operation->is_tested;
    place->is_flag |= operation->awaits || (operation->is_tested && !operation->is_volatile);
    place->is_doubtful |= operation->memory->size > sizeof event->value;
}

void causality_init(struct causality *causality, const struct replay *replay)
{
    size_t count = replay->flags->events.count;
    struct history *history = &causality->history;
    *causality = (struct causality){.marks = calloc(count, sizeof(struct mark))};
    *history = (struct history){
        .replay = replay,
        .events = replay->flags->events.items,
        .count = (uint32_t)count,
        .links = calloc(count, sizeof *history->links),
        .schedule = calloc(count, sizeof *history->schedule),
    };
    history->failed = !causality->marks || !history->links || !history->schedule;
    struct id_map latest = {0};
    for (uint32_t i = 1; i < count && !history->failed; i++)
        link_event(causality, &latest, i);
    id_map_free_values(&latest);
    history->failed |= replay->flags->is_partial;
    if (history->failed)
        return;
    locks_find(history);
    schedule_events(history);
}

void causality_free(struct causality *causality)
{
    for (size_t i = 0; i < causality->clusters.capacity; i++) {
        struct writes *writes = causality->clusters.slots[i].value;
        for (uint32_t warp = 0; writes && warp < causality->history.replay->flags->warps; warp++)
            array_free(&writes[warp]);
    }
    id_map_free_values(&causality->clusters);
    id_map_free_values(&causality->history.places);
    free(causality->history.links);
    free(causality->history.schedule);
    free(causality->marks);
}

static struct mark *mark_of(struct causality *causality, uint32_t event)
{
    struct mark *mark = &causality->marks[event];
    if (mark->sweep != causality->sweep)
        *mark = (struct mark){.sweep = causality->sweep};
    return mark;
}

static void widen(struct reach *reach, struct reach by)
{
    if (!by.near)
        return;
    reach->block = !reach->near || reach->block == by.block ? by.block : SEVERAL_BLOCKS;
    reach->near = by.near > reach->near ? by.near : reach->near;
    reach->far = by.far > reach->far ? by.far : reach->far;
}

/* A block's threads share one cache, and its acquire leaves no instruction, so that is taken for
   granted. */
static void mark_reads(struct causality *causality, uint32_t latest, enum order order,
                       bool is_acquired)
{
    uint8_t far = (uint8_t)(is_acquired ? order : min_u64(order, ORDER_UNACQUIRED));
    if (latest)
        widen(&mark_of(causality, latest)->read,
              (struct reach){block_of(&causality->history, latest), (uint8_t)order, far});
}

static bool is_near(const struct history *history, struct reach reach, uint32_t event)
{
    return reach.block == SEVERAL_BLOCKS || reach.block == block_of(history, event);
}

static void pass_on_release(struct causality *causality, uint32_t index, struct reach reach)
{
    const struct history *history = &causality->history;
    const struct replay *replay = history->replay;
    const struct event *event = &history->events[index];
    const uint32_t *fenced = replay->flags->words.items + event->release + replay->layout.sights;
    enum order near = is_near(history, reach, index) ? reach.near : ORDER_NONE;
    for (uint32_t warp = 0; warp < replay->flags->warps; warp++) {
        uint32_t acquired = view_latest(replay->flags, event->view, SIGHT_DEVICE, warp);
        mark_reads(causality, fenced[replay->layout.agents + warp], max_u64(near, reach.far), true);
        mark_reads(causality, fenced[warp], near, false);
        mark_reads(causality, (uint32_t)min_u64(fenced[warp], acquired), near, true);
    }
}

static void pass_on(struct causality *causality, uint32_t index)
{
    const struct history *history = &causality->history;
    const struct event *event = &history->events[index];
    struct mark mark = causality->marks[index];
    if (mark.sweep != causality->sweep)
        return;
    if (event->previous)
        widen(&mark_of(causality, event->previous)->read, mark.read);
    if (mark.write.near && event->release)
        pass_on_release(causality, index, mark.write);

    uint32_t source = history->links[index].source;
    if (!source || (block_of(history, source) != block_of(history, index) &&
                    (event_operation(history, source)->scope == SCOPE_BLOCK ||
                     event_operation(history, index)->scope == SCOPE_BLOCK)))
        return;
    const struct replay *replay = history->replay;
    bool is_fenced =
        replay->flags->words.items[event->release + replay->layout.agents + event->warp];
    if (is_fenced && mark.read.far == ORDER_UNACQUIRED)
        mark.read.far = (uint8_t)min_u64(mark.read.near, ORDER_FENCED_EARLY);
    widen(&mark.write, event->reads ? mark.read : (struct reach){0});
    widen(&mark_of(causality, source)->write, mark.write);
}

static void start_sweep(struct causality *causality, uint32_t view)
{
    const struct flags *flags = causality->history.replay->flags;
    causality->view = view;
    causality->sweep++;
    causality->position = 0;
    for (uint32_t warp = 0; warp < flags->warps; warp++) {
        uint32_t latest = view_latest(flags, view, SIGHT_PLAIN, warp);
        mark_reads(causality, latest, ORDER_CERTAIN, false);
        mark_reads(causality, view_latest(flags, view, SIGHT_DEVICE, warp), ORDER_CERTAIN, true);
        causality->position =
            (uint32_t)max_u64(causality->position, causality->history.links[latest].position);
    }
    causality->last = causality->position;
}

static struct reach reach_of(struct causality *causality, uint32_t write)
{
    struct history *history = &causality->history;
    while (causality->position > history->links[write].position && history_step(history))
        pass_on(causality, history->schedule[causality->position--]);
    return mark_of(causality, write)->write;
}

/* The first of a warp's writes that is the access, or that a fence has put after it. */
static size_t first_write_after(const struct history *history, const struct writes *writes,
                                const struct access *access)
{
    size_t low = 0;
    for (size_t high = writes->count; low < high;) {
        size_t middle = (low + high) / 2;
        const struct event *event = &history->events[writes->items[middle]];
        if (event->warp == access->agent
                ? event->step >= access->clock
                : event_releases(history, writes->items[middle], access, false))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static enum order order_through(struct causality *causality, uint32_t write,
                                const struct access *first, uint64_t address)
{
    const struct history *history = &causality->history;
    const struct event *event = &history->events[write];
    /* A write that was seen needs no fence, and nor does a warp's earlier use of that word. */
    bool is_own = event->warp == first->agent && event->address == address;
    if (!is_own && !event_releases(history, write, first, false))
        return ORDER_NONE;
    struct reach reach = reach_of(causality, write);
    if (is_own || is_near(history, reach, write))
        return reach.near;
    return event_releases(history, write, first, true) ? reach.far : ORDER_NONE;
}

enum order causality_order(struct causality *causality, const struct access *first,
                           const struct access *second, uint64_t address)
{
    struct history *history = &causality->history;
    const struct writes *writes = id_map_get(&causality->clusters, first->cluster);
    if (history->failed)
        return second->view ? ORDER_POSSIBLE : ORDER_NONE;
    if (!second->view || !writes)
        return ORDER_NONE;
    if (causality->view != second->view)
        start_sweep(causality, second->view);

    enum order order = ORDER_NONE;
    for (uint32_t warp = 0; warp < history->replay->flags->warps; warp++) {
        for (size_t i = first_write_after(history, &writes[warp], first);
             i < writes[warp].count && order != ORDER_CERTAIN && history_step(history); i++) {
            uint32_t write = writes[warp].items[i];
            if (history->links[write].position > causality->last)
                break;
            order = max_u64(order, order_through(causality, write, first, address));
        }
    }
    return history->failed ? ORDER_POSSIBLE : order;
}

/* Whether the access follows a read of that lock, or if there is none, of a word that is doubtful,
   or of any word at all. */
static bool follows_read(struct history *history, const struct access *access,
                         const struct place *lock, bool of_any)
{
    const struct flags *flags = history->replay->flags;
    for (uint32_t warp = 0; warp < flags->warps; warp++) {
        for (uint32_t event = view_latest(flags, access->view, SIGHT_PLAIN, warp);
             event && history_step(history); event = history->events[event].previous) {
            const struct place *place = history->links[event].place;
            if (history->events[event].reads &&
                (lock ? place == lock : of_any || place->is_doubtful))
                return true;
        }
    }
    return history->failed;
}

bool causality_may_order(struct causality *causality, const struct access *first,
                         const struct access *second, bool is_far)
{
    struct history *history = &causality->history;
    const struct writes *writes = id_map_get(&causality->clusters, first->cluster);
    bool is_released = false, is_doubtful = false;
    const struct place *tried = NULL;
    for (uint32_t warp = 0; writes && warp < history->replay->flags->warps; warp++) {
        for (size_t i = first_write_after(history, &writes[warp], first);
             i < writes[warp].count && history_step(history); i++) {
            uint32_t write = writes[warp].items[i];
            const struct place *place = history->links[write].place;
            if (!place->has_reads || !event_releases(history, write, first, is_far))
                continue;
            if (place->passes_data && place != tried && follows_read(history, second, place, false))
                return true;
            tried = place;
            is_released |= !place_is_lock(place);
            is_doubtful |= place->is_doubtful && !place_is_lock(place);
        }
    }
    return history->failed || (is_released && follows_read(history, second, NULL, is_doubtful));
}

bool causality_is_flag(const struct causality *causality, uint64_t address)
{
    const struct place *place = id_map_get(&causality->history.places, address);
    return place && place->is_flag;
}

bool causality_is_tested(const struct causality *causality, uint64_t address)
{
    const struct place *place = id_map_get(&causality->history.places, address);
    return place && place->is_tested;
}
