/* What probes send, and how it expands to records.
 *
 * A probe sends one *event*: 32-bit words, the first of which is its site's number plus one. The
 * *plan* says, for each site, which records the event stands for and where their data lies. */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "trace/launch.h"

enum wire_source {
    WIRE_ZERO,    /* RZ or URZ: nothing is sent */
    WIRE_UNIFORM, /* one word */
    WIRE_LANES,   /* 32 words, of which only the active lanes' are written */
};

struct wire_value {
    uint16_t word; /* position in the event */
    uint8_t source;
    uint8_t number; /* the register's, for MODE_REG */
};

/* The values of a memory step. Its data words follow, or the two cluster values. */
enum wire_memory_value {
    WIRE_BASE_LOW,
    WIRE_BASE_HIGH,
    WIRE_UNIFORM_LOW,
    WIRE_UNIFORM_HIGH,
    WIRE_ADDRESS_VALUES,
    WIRE_SHARED_WINDOW = WIRE_ADDRESS_VALUES, /* high half of generic shared addresses */
    WIRE_CLUSTER_RANK,                        /* before sm_90, their low half instead */
    WIRE_CLUSTER_VALUES,
};

/* The values of a TMA step. Its coordinates follow. */
enum wire_tma_value {
    WIRE_TMA_DESCRIPTOR, /* the first of 32 consecutive words */
    WIRE_TMA_ADDRESS_LOW,
    WIRE_TMA_ADDRESS_HIGH,
    WIRE_TMA_SHARED,
    WIRE_TMA_BARRIER,
    WIRE_TMA_MULTICAST,
    WIRE_TMA_VALUES,
};

enum wire_time_value {
    WIRE_TIME_LOW,
    WIRE_TIME_HIGH,
    WIRE_TIME_CYCLES,
    WIRE_TIME_SM,
    WIRE_TIME_GUARD, /* this and the next may be left out */
    /* The clock near the probe's end. `address_offset` is the cycles that neither read sees. */
    WIRE_TIME_DEPARTURE,
    WIRE_TIME_VALUES,
};

enum wire_step_flag {
    WIRE_AFTER = 1 << 0,
    WIRE_LOAD = 1 << 1,
    WIRE_WIDE_ADDRESS = 1 << 2,
    WIRE_GENERIC_ADDRESS = 1 << 3,
    WIRE_CLUSTER_ADDRESS = 1 << 4, /* a 32-bit shared address, with a CTA's rank on top */
    WIRE_IM2COL = 1 << 5,
    WIRE_MULTICAST = 1 << 6,
};

/* One record, unless its mask is empty. */
struct wire_step {
    uint32_t opcode_id;
    uint32_t pc;
    uint32_t first_value;
    int32_t address_offset;
    uint8_t type; /* enum mode */
    uint8_t mask_word;
    uint8_t value_count;
    uint8_t uniform_count; /* MODE_REG: the last so many values are uniform registers */
    uint8_t flags;
    uint8_t space;
    uint8_t address_scale;
    uint8_t access_size;
};

struct wire_site {
    uint32_t first_step;
    uint32_t step_count;
    uint32_t event_words;
};

/* Native traces store these three arrays as they are. */
_Static_assert(sizeof(struct wire_value) == 4, "stored layout");
_Static_assert(sizeof(struct wire_step) == 24, "stored layout");
_Static_assert(sizeof(struct wire_site) == 12, "stored layout");

struct wire_plan {
    const struct wire_site *sites;
    const struct wire_step *steps;
    const struct wire_value *values;
    uint32_t site_count;
    uint32_t step_count;
    uint32_t value_count;
};

/* Consecutive events of one warp. `event_words` words follow this header. */
struct wire_run {
    uint32_t warp;
    uint32_t event_words;
};

static inline size_t wire_run_bytes(size_t event_words)
{
    return sizeof(struct wire_run) + event_words * sizeof(uint32_t);
}

enum {
    WIRE_RUN_WORDS = sizeof(struct wire_run) / sizeof(uint32_t),
};

/* Runs, back to back, that were received together. */
struct wire_batch {
    const uint32_t *words;
    size_t word_count;
    uint64_t first_index; /* the trace_index of its first record */
    uint64_t record_count;
    uint64_t timestamp;
};

/* For plans and batches from files. Expansion trusts both. */
bool wire_plan_check(const struct wire_plan *plan, size_t instruction_count, struct error *err);
bool wire_batch_check(const struct wire_plan *plan, const struct wire_batch *batch,
                      struct error *err);

/* A plan for the same events that yields only the records of `modes`. It shares the values of
   `plan`; free its sites and steps. */
bool wire_plan_narrow(const struct wire_plan *plan, uint32_t modes, struct wire_plan *narrow,
                      struct error *err);

/* Some of one warp's events, end to end. */
ARRAY_TYPE(event_words, uint32_t);

/* Measures the whole events at the start of `events`, stopping at a word that starts none, or
   once `*record_count` has reached `record_limit`.
   Returns their length in words, and adds their records to `*record_count`. */
size_t wire_measure(const struct wire_plan *plan, const uint32_t *events, size_t word_limit,
                    uint64_t record_limit, uint64_t *record_count);

/* Walks the records of a batch. */
struct wire_cursor {
    struct record record; /* the current one */
    const struct wire_plan *plan;
    const struct trace_launch *launch;
    const uint32_t *event;
    const uint32_t *next;
    const uint32_t *run_end;
    const uint32_t *batch_end;
    const struct wire_step *step;
    const struct wire_step *step_end;
};

void wire_cursor_init(struct wire_cursor *cursor, const struct wire_plan *plan,
                      const struct trace_launch *launch, const struct wire_batch *batch);

/* Goes on with these whole events, which have no run's header. */
void wire_cursor_restart(struct wire_cursor *cursor, const uint32_t *events, size_t word_count);

/* The next record, valid until the next call; NULL at the end. */
const struct record *wire_cursor_next(struct wire_cursor *cursor);
