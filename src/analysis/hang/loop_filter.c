#include "analysis/hang/loop_filter.h"

#include "base/util.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* In passes of a loop. The explanation of a hang needs to see two that are alike. */
    PASSES_KEPT = 2,
    PASSES_BEFORE_FOLDING = 4,
    EVENTS_BEFORE_FOLDING = 64,
    MAX_HELD_WORDS = 1 << 20,

    FIRST_SLOTS = 64,
    /* A warp remembers at most so many slots, or as many for each site as a loop may need. */
    USUAL_SLOT_LIMIT = 4096,
    SLOTS_FOR_EACH_SITE = 2,

    ALLOCATION_ALIGNMENT = 256,
};

struct seen_event {
    uint32_t hash; /* 0 in an empty slot */
    uint32_t run;  /* the last in which it came */
};

/* A *run* is the events since the last one that the warp had never sent before. */
struct folded_warp {
    struct seen_event *slots;
    uint32_t slot_count;
    uint32_t used;
    uint32_t run;
    uint64_t run_length;
    uint64_t pass_length; /* how far into the run the last event came that was no repeat */

    struct event_words held;
    uint64_t held_records;
    uint32_t first_held; /* its hash */
    bool is_folding;
};

struct event {
    const uint32_t *words;
    size_t word_count;
    uint32_t hash;
    uint32_t record_count;
};

static struct seen_event *find_slot(const struct folded_warp *warp, uint32_t hash)
{
    uint32_t at = hash % warp->slot_count;
    while (warp->slots[at].hash != 0 && warp->slots[at].hash != hash)
        at = (at + 1) & (warp->slot_count - 1);
    return &warp->slots[at];
}

static bool grow(struct folded_warp *warp)
{
    uint32_t old_count = warp->slot_count;
    uint32_t count = old_count ? 2 * old_count : FIRST_SLOTS;
    struct seen_event *old = warp->slots;
    struct seen_event *slots = calloc(count, sizeof *slots);
    if (!slots)
        return false;
    warp->slots = slots;
    warp->slot_count = count;
    for (uint32_t i = 0; i < old_count; i++) {
        if (old[i].hash != 0)
            *find_slot(warp, old[i].hash) = old[i];
    }
    free(old);
    return true;
}

/* Forgetting is safe: it only makes old events look new once more. */
static bool make_room(const struct loop_filter *filter, struct folded_warp *warp)
{
    if (warp->used < warp->slot_count / 4 * 3)
        return true;
    uint64_t limit =
        max_u64(USUAL_SLOT_LIMIT, (uint64_t)SLOTS_FOR_EACH_SITE * filter->plan->site_count);
    if (warp->slot_count < limit)
        return grow(warp);
    memset(warp->slots, 0, warp->slot_count * sizeof *warp->slots);
    warp->used = 0;
    return true;
}

static bool note_repeat(const struct loop_filter *filter, struct folded_warp *warp, uint32_t hash)
{
    if (!make_room(filter, warp))
        return false;
    struct seen_event *slot = find_slot(warp, hash);
    if (slot->hash == 0) {
        *slot = (struct seen_event){hash, warp->run++};
        warp->used++;
        warp->run_length = warp->pass_length = 0;
        return false;
    }
    warp->run_length++;
    if (slot->run == warp->run)
        return true;
    slot->run = warp->run;
    warp->pass_length = warp->run_length;
    return false;
}

static void release_held(struct folded_warp *warp, struct event_words *kept)
{
    array_append(kept, warp->held.items, warp->held.count);
    kept->failed |= warp->held.failed;
    array_free(&warp->held);
    warp->held_records = 0;
    warp->is_folding = false;
}

static void hold(struct loop_filter *filter, struct folded_warp *warp, const struct event *event)
{
    bool must_be_waiting = warp->run_length >= EVENTS_BEFORE_FOLDING &&
                           warp->run_length >= PASSES_BEFORE_FOLDING * warp->pass_length;
    /* The first one that was held may be of a divergent path that gets no further turn. */
    bool ends_pass = event->hash == warp->first_held || warp->held.count >= MAX_HELD_WORDS;
    if (must_be_waiting && ends_pass && warp->held.count > 0) {
        filter->folded.loops += !warp->is_folding;
        filter->folded.records += warp->held_records;
        warp->is_folding = true;
        warp->held.count = warp->held_records = 0;
    }
    if (warp->held.count == 0)
        warp->first_held = event->hash;
    array_append(&warp->held, event->words, event->word_count);
    warp->held_records += event->record_count;
}

static struct event read_event(struct loop_filter *filter, struct wire_cursor *cursor,
                               const uint32_t *words)
{
    struct event event = {words, .word_count = filter->plan->sites[words[0] - 1].event_words};
    uint64_t hash = words[0];
    wire_cursor_restart(cursor, words, event.word_count);
    for (const struct record *record; (record = wire_cursor_next(cursor)); event.record_count++) {
        hash = decoded_hash_state(&filter->code, record, hash);
        if (!(filter->traits & LOOP_WORKS))
            filter->traits |= loop_traits_of(decoded_at(&filter->code, record->opcode_id));
    }
    event.hash = (uint32_t)max_u64(hash >> 32, 1);
    return event;
}

static bool reads_global_memory(const struct sass_insn *insn)
{
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    bool reads = false;
    for (unsigned i = insn->op == OP_UNKNOWN ? 0 : sass_memory_operands(insn, memory); i-- > 0;)
        reads |= memory[i].loads &&
                 (memory[i].space == SPACE_GLOBAL || memory[i].space == SPACE_GENERIC);
    return reads;
}

static void note_polls(struct loop_filter *filter, struct wire_cursor *cursor,
                       const struct event *event)
{
    wire_cursor_restart(cursor, event->words, event->word_count);
    for (const struct record *record; (record = wire_cursor_next(cursor));) {
        if (record->type != MODE_MEM_VALUE || !record->memory.is_load ||
            !reads_global_memory(decoded_at(&filter->code, record->opcode_id)))
            continue;
        uint64_t last = 0;
        FOR_EACH_LANE (lane, record->active_mask) {
            uint64_t address = record->memory.addresses[lane];
            if (address / ALLOCATION_ALIGNMENT != last / ALLOCATION_ALIGNMENT)
                id_map_put(filter->polled, address / ALLOCATION_ALIGNMENT, (void *)address);
            last = address;
        }
    }
}

bool loop_filter_add(struct loop_filter *filter, uint32_t number, const uint32_t *events,
                     size_t word_count, struct event_words *kept)
{
    struct folded_warp *warp = id_map_obtain(&filter->warps, number, sizeof *warp);
    uint64_t records = 0;
    size_t sound = warp ? wire_measure(filter->plan, events, word_count, UINT64_MAX, &records) : 0;
    bool has_advanced = sound < word_count;

    struct wire_cursor cursor;
    wire_cursor_init(&cursor, filter->plan, filter->launch, &(struct wire_batch){.words = events});
    for (size_t at = 0; at < sound;) {
        struct event event = read_event(filter, &cursor, events + at);
        bool is_repeat = note_repeat(filter, warp, event.hash);
        if (is_repeat && filter->polled)
            note_polls(filter, &cursor, &event);
        if (is_repeat && warp->run_length > PASSES_KEPT * warp->pass_length) {
            hold(filter, warp, &event);
        } else {
            release_held(warp, kept);
            array_append(kept, event.words, event.word_count);
        }
        has_advanced |= !is_repeat;
        at += event.word_count;
    }
    /* Whoever writes them reports what is wrong with the rest. */
    array_append(kept, events + sound, word_count - sound);
    return has_advanced;
}

void loop_filter_end_warp(struct loop_filter *filter, uint32_t number, struct event_words *kept)
{
    struct folded_warp *warp = id_map_remove(&filter->warps, number);
    if (!warp)
        return;
    release_held(warp, kept);
    free(warp->slots);
    free(warp);
}

void loop_filter_free(struct loop_filter *filter)
{
    id_map_free(&filter->warps);
    decoded_free(&filter->code);
}
