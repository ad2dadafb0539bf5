/* The plan of a twin's events as it grows, and the site that is being planned. */
#pragma once

#include "base/array.h"
#include "rewrite/probe.h"
#include "trace/wire.h"

/* In the order of their words within an event. */
enum capture_kind {
    CAPTURE_SITE,
    CAPTURE_MASK,    /* the active lanes in which a predicate holds */
    CAPTURE_SPECIAL, /* `reg` is a special register's number */
    CAPTURE_OWN,     /* filled in by the site's `emit`; `reg` is the word's position */
    CAPTURE_NUMBER,
    CAPTURE_BANK0, /* the word at `number` */
    CAPTURE_UNIFORM,
    CAPTURE_DESCRIPTOR, /* the 128 bytes that a uniform pair points to */
    CAPTURE_LANES,
    CAPTURE_MEMORY, /* for each lane, the global word at a general pair plus `number` */
};

struct capture {
    uint8_t kind;
    bool after; /* once the site's first instruction has run */
    bool negated;
    sass_reg reg;
    uint16_t word;
    uint32_t number;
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
    /* Sends the event in place of the general probe; usually NULL. */
    void (*emit)(struct inserter *in, const struct scratch *scratch, const struct site *site);
    struct regset sources; /* every captured register */
    unsigned capture_count;
    struct capture captures[SITE_MAX_CAPTURES];
};

ARRAY_TYPE(stretch_list, struct stretch_counters);

struct planner {
    const struct probe_set *set;
    void *states[MAX_PROBES]; /* of the set's probes, during an attempt at a function */
    struct twin_code *twin;

    ARRAY(struct wire_site) sites;
    ARRAY(struct wire_step) steps;
    ARRAY(struct wire_value) values;
    struct stretch_list stretches; /* of a probe that counts */

    /* Like the channel, the counters have a region of the parameter and four uniform registers. */
    uint32_t counter_parameter; /* in bank 0 */
    sass_reg counter_state;

    uint32_t first_bounds; /* in bank 0 */
    bool has_callees;      /* that were compiled separately */

    /* Uniform registers that no code overwrites. */
    struct regset spare_uniforms;
    /* The lowest that the kernel does not name, or URZ. The rewriter leaves it to the probes. */
    sass_reg probe_uniform;
    sass_reg probe_pair; /* likewise, for a probe that marks waits */
};

/* Gives a probe one uniform register for the whole kernel, or URZ. Code outside the cubin, such as
   printf's, may overwrite it. */
static inline sass_reg planner_take_uniform(struct planner *planner)
{
    regset_erase(&planner->spare_uniforms, planner->probe_uniform);
    return planner->probe_uniform;
}
