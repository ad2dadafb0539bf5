/* Decides where probes go and what each one sends.
 *
 * A site covers a straight run of instructions. It ends where the active lanes can change, where
 * a guard is computed that the probe could not yet see, or where an instruction's values are
 * wanted. */
#pragma once

#include "code/function.h"
#include "config/config.h"
#include "trace/wire.h"

/* In the order of their words within an event. */
enum capture_kind {
    CAPTURE_SITE,
    CAPTURE_MASK,    /* the active lanes in which a predicate holds */
    CAPTURE_SPECIAL, /* `reg` is a special register's number */
    CAPTURE_TIME,    /* `reg` is an enum time_word */
    CAPTURE_UNIFORM,
    CAPTURE_DESCRIPTOR, /* the 128 bytes that a uniform pair points to */
    CAPTURE_LANES,
};

struct capture {
    uint8_t kind;
    bool after; /* once the site's first instruction has run */
    bool negated;
    sass_reg reg;
    uint16_t word;
};

enum {
    SITE_MAX_CAPTURES = 128,
    SITE_FIRST_MASK = 1, /* the capture of the first instruction's guard */
};

struct site {
    uint32_t number;
    uint32_t first; /* instruction indices */
    uint32_t end;
    uint32_t event_bytes;
    unsigned waits; /* scoreboards that what is captured beforehand depends on */
    bool has_after;
    bool is_time_only;     /* see probe_time.h */
    struct regset sources; /* every captured register */
    unsigned capture_count;
    struct capture captures[SITE_MAX_CAPTURES];
};

struct planner {
    const struct config *config;
    struct buffer sites; /* the three arrays of a wire_plan */
    struct buffer steps;
    struct buffer values;

    /* The block of the latest probe of time alone, and how many brief ones have come in a row. */
    const struct sass_block *timed_block;
    unsigned brief_run;

    /* With `instr_profile`, which has no sites. */
    struct regset spare_uniforms;
    uint32_t counter_count;
    struct buffer stretches; /* struct stretch_counters */
};

/* Whether the instruction, or the collective region that it starts, yields any record. */
bool plan_wants(const struct planner *planner, const struct function *function, uint32_t index);

/* Plans the site that starts at `index`, where `hazards` hold. */
bool plan_site(struct planner *planner, const struct function *function, uint32_t index,
               const struct sass_hazards *hazards, struct site *site, struct error *err);

/* The same for `nan_trace`, whose site has no other records, since it is seldom sent. */
bool plan_nan_site(struct planner *planner, const struct function *function, uint32_t index,
                   const struct sass_hazards *hazards, struct site *site, struct error *err);

/* How far the plan has come, so that an attempt can be taken back. */
struct planner_mark {
    size_t sites;
    size_t steps;
    size_t values;
};

struct planner_mark plan_mark(const struct planner *planner);
void plan_rewind(struct planner *planner, struct planner_mark mark);

/* Hands the arrays over; free each of them. */
struct wire_plan plan_finish(struct planner *planner);
