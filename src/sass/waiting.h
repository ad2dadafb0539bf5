/* What a waiting loop is. Callers find loops in their own ways, from a control-flow graph or from
   a trace's instructions, and sum up each one's body here. */
#pragma once

#include "sass/decode.h"

/* What an instruction brings to a loop around it. */
enum loop_trait {
    LOOP_WORKS = 1 << 0, /* it stores or synchronises, so other threads can tell that it ran */
    LOOP_CALLS = 1 << 1, /* or is not known, so anything may happen */
    LOOP_POLLS = 1 << 2, /* it surely looks for another thread's work, or sleeps */
    LOOP_TRIES = 1 << 3, /* that poll is no mere load: it tries a lock or tests an mbarrier */
    LOOP_YIELDS = 1 << 4,
    LOOP_BLOCKS_ON_MBARRIER = 1 << 5,
    LOOP_COMPUTES = 1 << 6, /* anything but blocking on an mbarrier, sleeping and branching */
};

enum {
    LONGEST_TIGHT_LOOP = 8, /* instructions */
};

/* Start from zeros. */
struct loop_body {
    uint32_t length;
    unsigned traits; /* of all its instructions */
    struct regset written;
    struct regset inherited; /* read before they are written */
};

unsigned loop_traits_of(const struct sass_insn *insn);

/* In the order in which they run, if loop_waits is to be asked. */
void loop_body_add(struct loop_body *body, const struct sass_insn *insn);

/* A *waiting loop* does no work, and only another thread can end it. A volatile load of shared
   memory looks like any other, so a loop also waits if no pass hands a value to the next. */
static inline bool loop_waits(const struct loop_body *body)
{
    return !(body->traits & (LOOP_WORKS | LOOP_CALLS)) &&
           (body->traits & LOOP_POLLS || !regset_overlaps(&body->inherited, &body->written));
}

/* Whether the loop is so short that the instruction with `trait` takes nearly all of its time. */
static inline bool loop_is_tight_around(const struct loop_body *body, enum loop_trait trait)
{
    return body->length <= LONGEST_TIGHT_LOOP && body->traits & trait;
}
