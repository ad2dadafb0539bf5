/* The places where a function's warps could wait for ever: its waiting loops, and its barriers. */
#pragma once

#include "base/array.h"
#include "code/function.h"

enum {
    WAIT_MAX_POLLS = 4,
};

struct wait {
    uint32_t start;      /* the barrier, or the first instruction of the loop's header */
    uint32_t subject;    /* the barrier, the likeliest poll, or else `start` */
    unsigned poll_count; /* the subject, and the loop's other reads of global memory */
    uint32_t polls[WAIT_MAX_POLLS];
    bool has_more_polls;
    bool may_give_up; /* it counts its tries or reads a clock */
};

/* What a warp does at one instruction. */
struct wait_step {
    uint32_t wait;  /* the number of the one that it is part of, plus one; or 0 */
    bool ends_wait; /* it is in none, and may come next after one */
};

struct waits {
    ARRAY(struct wait) list;
    struct wait_step *steps; /* for each instruction */
    bool has_working_loop;
    /* Barriers that all wait for the whole block under one name cannot hang by themselves. */
    bool can_hang;
};

/* `function` is analysed. Call waits_free even after a failure. */
bool waits_find(struct waits *waits, const struct function *function, struct error *err);
void waits_free(struct waits *waits);
