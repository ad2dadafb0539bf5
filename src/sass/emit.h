/* Appends instructions, and schedules them: stalls and scoreboard waits follow from what each one
 * reads and writes. The first error sticks and is checked once, by emit_finish. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "sass/decode_cache.h"
#include "sass/dialect.h"

enum {
    /* A scoreboard shows as set only this long after the instruction that sets it. */
    SASS_SCOREBOARD_DELAY = 2,
    /* A fixed-latency instruction has read its sources this long after issue. */
    SASS_READ_CYCLES = 4,
    /* USETMAXREG needs 9 cycles after any branch; other instructions need 5. */
    SASS_BRANCH_STALL = 9,
};

struct label {
    uint32_t id;
};

struct emitter {
    const struct sass_arch *arch;
    const struct sass_dialect *dialect;
    ARRAY(struct sass_word) words;
    ARRAY(struct sass_word) detours; /* until they are placed */
    ARRAY(uint32_t) labels;          /* where each is bound */
    ARRAY(struct fixup) fixups;
    const char *error;
    struct decode_cache decoded;

    /* Scheduling of our own instructions. All of them share one scoreboard. */
    uint8_t scoreboard;
    uint8_t next_waits;
    bool scoreboard_busy;
    bool can_stretch; /* the last word is ours, and no label follows it */
    struct sass_predicate next_guard;
    uint32_t cycle;
    uint32_t all_ready;
    uint32_t readable[REG_END];
    uint32_t writable[REG_END];
    struct regset being_read;
    struct regset being_written;
};

void emitter_init(struct emitter *e, const struct sass_arch *arch);
void emitter_free(struct emitter *e);

/* The index of the next word. */
static inline uint32_t emit_position(const struct emitter *e)
{
    return (uint32_t)e->words.count;
}

static inline struct sass_word *emitted_word(const struct emitter *e, uint32_t position)
{
    return e->words.items + position;
}

/* Appends a word with the scheduling that it has. */
void emit_verbatim(struct emitter *e, struct sass_word word);

/* Starts a run of our own instructions, after `cycles` and a wait on `waits`. */
void emit_begin(struct emitter *e, unsigned scoreboard, unsigned cycles, unsigned waits);

/* Appends one of our own instructions, under the guard that emit_if may have set. */
void emit(struct emitter *e, struct sass_word word);
void emit_if(struct emitter *e, struct sass_predicate guard);

/* Waits until nothing of ours is in flight. Branches and labels do this by themselves. */
void emit_drain(struct emitter *e);

struct label emit_label(struct emitter *e);
void emit_bind(struct emitter *e, struct label label);

enum fixup_kind {
    FIXUP_OFFSET,  /* the word's relative offset leads to the label */
    FIXUP_ADDRESS, /* its 32-bit immediate is the label's offset in the section */
};

/* Ties the last word to the label. */
void emit_fixup(struct emitter *e, enum fixup_kind kind, struct label label);

/* Gives the last word the offset that leads to a byte of the section. */
void emit_retarget(struct emitter *e, int64_t address);

/* A detour is code that seldom runs. It lies apart, so as not to thin out the instruction cache. */
struct detour {
    uint32_t first_word;
    size_t first_label;
    size_t first_fixup;
};

/* What is emitted between these two runs only if `condition` holds. They do not nest. */
struct detour emit_begin_detour(struct emitter *e, struct sass_predicate condition);
void emit_end_detour(struct emitter *e, struct detour detour);

/* Appends all detours. */
void emit_place_detours(struct emitter *e);

bool emit_finish(struct emitter *e, struct error *err);
