/* Locks, whose values repeat and so cannot show who held one first. */
#include "analysis/race/history.h"

static uint32_t previous_write(const struct history *history, uint32_t event)
{
    do
        event = history->links[event].here;
    while (event && !history->events[event].writes);
    return event;
}

static void note_write(struct history *history, uint32_t index)
{
    const struct event *event = &history->events[index];
    struct place *place = history->links[index].place;
    uint32_t take = previous_write(history, index);
    if (take && history->links[take].held == take) {
        uint32_t value = event->value;
        bool is_known =
            event->knows_value || sass_atomic_apply(&event_operation(history, index)->insn,
                                                    history->events[take].value, &value);
        place->is_no_lock |= !is_known || value != place->value;
        place->has_give = true;
        place->open_takes--;
        history->links[take].give = index;
    } else if (event->knows_seen && (!place->has_take || event->seen == place->value)) {
        place->value = event->seen;
        place->has_take = true;
        place->open_takes++;
        history->links[index].held = index;
    } else {
        /* A store of the free value may set the lock up. */
        place->is_no_lock |= place->has_take || event->reads || event->value;
    }
}

static uint32_t outer_take(const struct history *history, uint32_t take)
{
    return history->links[history->events[take].previous].held;
}

void locks_find(struct history *history)
{
    struct links *links = history->links;
    for (uint32_t i = 1; i < history->count; i++) {
        if (history->events[i].writes && !links[i].place->is_no_lock)
            note_write(history, i);
    }
    for (uint32_t i = 1; i < history->count; i++) {
        if (links[i].held == i && place_is_lock(links[i].place))
            continue;
        uint32_t held = outer_take(history, i);
        while (held && links[held].give && links[held].give <= i)
            held = outer_take(history, held);
        links[i].held = held;
    }
}

struct hold {
    struct place *lock;
    uint32_t take;
    enum protection protection;
};

enum {
    MAX_HOLDS = 128, /* each lane may hold a few */
};

static enum protection protection_by(const struct history *history, uint32_t take,
                                     const struct access *access, bool is_far)
{
    uint32_t give = history->links[take].give;
    enum sass_scope scope = is_far ? SCOPE_DEVICE : SCOPE_BLOCK;
    if (give && (!event_releases(history, give, access, is_far) ||
                 (is_far && event_operation(history, give)->scope < scope)))
        return PROTECTION_NO_RELEASE;
    uint32_t acquired =
        view_latest(history->replay->flags, access->view, is_far ? SIGHT_DEVICE : SIGHT_BLOCK,
                    history->events[take].warp);
    return acquired < take || event_operation(history, take)->scope < scope ? PROTECTION_NO_ACQUIRE
                                                                            : PROTECTION_WHOLE;
}

/* One warp may hold a lock for its whole block. */
static unsigned list_holds(struct history *history, const struct access *access, bool is_far,
                           struct hold holds[MAX_HOLDS])
{
    const struct flags *flags = history->replay->flags;
    unsigned count = 0;
    for (uint32_t warp = 0; warp < flags->warps; warp++) {
        uint32_t latest = view_latest(flags, access->view, SIGHT_PLAIN, warp);
        for (uint32_t take = history->links[latest].held;
             take && count < MAX_HOLDS && history_step(history); take = outer_take(history, take)) {
            const struct links *links = &history->links[take];
            enum protection protection = protection_by(history, take, access, is_far);
            /* A warp that has merely heard of the take is not inside. */
            bool is_inside = protection != PROTECTION_NO_RELEASE || warp == access->agent;
            if ((!links->give || links->give > latest) && is_inside)
                holds[count++] = (struct hold){links->place, take, protection};
        }
    }
    return count;
}

enum protection locks_protect(struct history *history, const struct access accesses[2], bool is_far)
{
    if (history->failed)
        return PROTECTION_NONE;
    struct hold ones[MAX_HOLDS], others[MAX_HOLDS];
    unsigned one_count = list_holds(history, &accesses[0], is_far, ones);
    unsigned other_count = one_count ? list_holds(history, &accesses[1], is_far, others) : 0;
    enum protection best = PROTECTION_NONE;
    for (const struct hold *one = ones; one < ones + one_count; one++) {
        for (const struct hold *other = others; other < others + other_count; other++) {
            if (one->lock != other->lock || one->take == other->take)
                continue;
            enum protection both =
                one->protection < other->protection ? one->protection : other->protection;
            one->lock->passes_data |=
                both == PROTECTION_WHOLE && accesses[0].writes != accesses[1].writes;
            best = both > best ? both : best;
        }
    }
    return best;
}

const struct place *locks_guard(struct history *history, const struct access *access)
{
    struct hold holds[MAX_HOLDS];
    unsigned count = list_holds(history, access, true, holds);
    for (unsigned i = 0; i < count; i++) {
        if (holds[i].protection == PROTECTION_WHOLE)
            return holds[i].lock;
    }
    return NULL;
}
