#include "analysis/race/flags.h"

#include "analysis/race/accesses.h"
#include "sass/atomic.h"

enum {
    MAX_LOG_BYTES = 128 << 20,
    POLLED_WORDS = 8,
};

struct flags *flags_new(uint32_t warps, uint32_t agents)
{
    struct flags *flags = malloc(sizeof *flags);
    if (!flags)
        return NULL;
    *flags = (struct flags){PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP, .warps = warps};
    if (array_extend_to(&flags->events, 1) && array_extend_to(&flags->views, 1) &&
        array_extend_to(&flags->words, (size_t)SIGHTS * agents))
        return flags;
    flags_free(flags);
    return NULL;
}

void flags_free(struct flags *flags)
{
    if (!flags)
        return;
    array_free(&flags->events);
    array_free(&flags->views);
    array_free(&flags->words);
    array_free(&flags->calls);
    free(flags);
}

static bool has_room(struct flags *flags, size_t words)
{
    size_t bytes = flags->events.count * sizeof(struct event) +
                   flags->views.count * sizeof(struct view) + flags->words.count * sizeof(uint32_t);
    flags->is_partial |= bytes > MAX_LOG_BYTES || !array_reserve(&flags->events, WARP_LANES) ||
                         !array_reserve(&flags->views, 1) || !array_reserve(&flags->words, words);
    return !flags->is_partial;
}

/* Where the log holds these words: at `known` if they are the same, or else at its end. */
static uint32_t keep(struct flags *flags, uint32_t known, const uint32_t *words, size_t count)
{
    if (memcmp(flags->words.items + known, words, count * sizeof *words) == 0)
        return known;
    memcpy(flags->words.items + flags->words.count, words, count * sizeof *words);
    flags->words.count += count;
    return (uint32_t)(flags->words.count - count);
}

void flags_pass(struct warp *warp, unsigned landmarks)
{
    struct replay *replay = warp->cluster->replay;
    struct flags *flags = replay->flags;
    uint32_t *plain = warp->clock + replay->layout.sights;
    enum sight widest = landmarks & LANDMARK_INVALIDATION ? SIGHT_DEVICE
                        : landmarks & LANDMARK_NOP        ? SIGHT_BLOCK
                                                          : SIGHT_PLAIN;
    for (size_t sight = SIGHT_BLOCK; sight <= widest; sight++)
        memcpy(plain + sight * flags->warps, plain, flags->warps * sizeof *plain);
    if (!(landmarks & LANDMARK_CALL))
        return;
    pthread_mutex_lock(&flags->lock);
    if (array_extend_to(&flags->calls, warp->cluster->number + 1UL))
        warp->clock[replay->layout.calls] = ++flags->calls.items[warp->cluster->number];
    pthread_mutex_unlock(&flags->lock);
}

static void add_view(struct warp *warp)
{
    struct replay *replay = warp->cluster->replay;
    struct flags *flags = replay->flags;
    size_t count = (size_t)SIGHTS * flags->warps;
    if (!has_room(flags, count))
        return;

    const struct view *last = &flags->views.items[warp->flags.view];
    struct view view = {.warp = last->warp, .calls = warp->clock[replay->layout.calls]};
    uint32_t *sights = warp->clock + replay->layout.sights;
    for (size_t sight = 0; sight < SIGHTS; sight++) {
        view.own[sight] = sights[sight * flags->warps + warp->index];
        sights[sight * flags->warps + warp->index] = 0;
    }
    view.others = keep(flags, last->others, sights, count);
    for (size_t sight = 0; sight < SIGHTS; sight++)
        sights[sight * flags->warps + warp->index] = view.own[sight];
    if (memcmp(&view, last, sizeof view) != 0) {
        view.warp = warp->index;
        warp->flags.view = (uint32_t)flags->views.count;
        array_push(&flags->views, view);
    }
}

uint32_t flags_view(struct warp *warp)
{
    const struct replay *replay = warp->cluster->replay;
    const uint32_t *sights = warp->clock + replay->layout.calls;
    size_t bytes = (1 + (size_t)SIGHTS * replay->cluster_warps) * sizeof *sights;
    if (memcmp(warp->flags.sights, sights, bytes) != 0) {
        memcpy(warp->flags.sights, sights, bytes);
        pthread_mutex_lock(&replay->flags->lock);
        add_view(warp);
        pthread_mutex_unlock(&replay->flags->lock);
    }
    return warp->flags.view;
}

static void work_out_values(const struct warp_step *step, unsigned lane, struct event *event)
{
    const struct operation *operation = step->operation;
    const struct sass_memory *memory = operation->memory;
    const uint32_t *results = operand_result(step->operands);
    uint32_t operand = operand_lanes(step->operands, memory->data, 0)[lane];
    event->reads = !memory->stores || memory->result != REG_RZ;
    event->writes = memory->stores;
    event->knows_seen = results && event->reads;
    event->seen = event->knows_seen ? results[lane] : 0;
    if (!memory->stores)
        return;
    /* A reader cannot tell a store of the value that was there from what came before. */
    if (results && !operation->is_atomic && results[lane] == operand)
        event->writes = false;

    event->value = operand;
    if (operation->atomic == ATOMIC_COMPARE_AND_SWAP) {
        uint32_t compared = operand_lanes(step->operands, operation->compared, 0)[lane];
        if (operation->returns_success) {
            event->knows_seen = event->seen;
            event->seen = compared;
            event->reads = event->writes = event->knows_seen;
        }
        event->knows_value = event->knows_seen;
        event->value = event->knows_seen && event->seen != compared ? event->seen : operand;
    } else if (!operation->is_atomic || operation->atomic == ATOMIC_EXCHANGE) {
        event->knows_value = true;
    } else if (event->knows_seen) {
        event->knows_value = sass_atomic_apply(&operation->insn, event->seen, &event->value);
    }
    if (event->knows_seen && event->knows_value && event->seen == event->value)
        event->writes = memory->size > sizeof event->value && operation->atomic == ATOMIC_EXCHANGE;
}

/* Whether a loop that waits for several words has read the same from this one in an earlier pass.
 */
static bool is_old_news(const struct flags *flags, const struct flag_cursor *cursor,
                        const struct event *event)
{
    uint32_t index = cursor->poll && event->knows_seen && !event->writes ? cursor->event : 0;
    for (unsigned back = 0; back < POLLED_WORDS && index && index >= cursor->first_poll; back++) {
        const struct event *earlier = &flags->events.items[index];
        if (earlier->writes || earlier->address == event->address)
            return !earlier->writes && earlier->opcode_id == event->opcode_id &&
                   earlier->seen == event->seen;
        index = earlier->previous;
    }
    return false;
}

static void add_events(const struct warp_step *step, uint32_t lanes, const uint64_t *addresses)
{
    struct warp *warp = step->warp;
    struct flag_cursor *cursor = &warp->flags;
    struct replay *replay = warp->cluster->replay;
    struct flags *flags = replay->flags;
    size_t fenced_words = 2 * (size_t)replay->layout.agents;
    if (!has_room(flags, fenced_words))
        return;
    if (step->operation->memory->stores && replay->layout.block_fenced)
        cursor->release =
            keep(flags, cursor->release, warp->clock + replay->layout.block_fenced, fenced_words);

    FOR_EACH_LANE (lane, lanes) {
        uint64_t owner = addresses[lane] & IN_SHARED ? (uint64_t)warp->cluster->number << 32 : 0;
        struct event event = {
            .address = addresses[lane] | owner,
            .cluster = warp->cluster->number,
            .step = warp->step,
            .opcode_id = step->opcode_id,
            .previous = cursor->event,
            .view = cursor->view,
            .warp = (uint16_t)warp->index,
        };
        work_out_values(step, lane, &event);
        event.release = event.writes ? cursor->release : 0;
        if (!event.reads && !event.writes)
            continue;

        /* Of the passes of a waiting loop, the last tells all. */
        struct event *last = &flags->events.items[cursor->event];
        bool repeats = cursor->poll && last->address == event.address && !last->writes;
        last->is_retried |= repeats && event.reads;
        if (repeats && !event.writes && (last->opcode_id == event.opcode_id || !event.knows_seen)) {
            last->seen = event.seen;
            last->step = event.step;
            last->is_retried = false;
        } else if (!is_old_news(flags, cursor, &event)) {
            cursor->event = (uint32_t)flags->events.count;
            cursor->first_poll = cursor->poll ? cursor->first_poll : cursor->event;
            array_push(&flags->events, event);
        }
        cursor->poll = warp->step;
    }
    warp->clock[replay->layout.sights + warp->index] = cursor->event;
}

void flags_log(const struct warp_step *step, uint32_t lanes, const uint64_t *addresses)
{
    struct flags *flags = step->warp->cluster->replay->flags;
    pthread_mutex_lock(&flags->lock);
    add_events(step, lanes, addresses);
    pthread_mutex_unlock(&flags->lock);
}
