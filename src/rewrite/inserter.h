/* What a probe with code of its own works with, while a function is copied. */
#pragma once

#include "rewrite/plan.h"
#include "rewrite/probe_channel.h"
#include "rewrite/relocated.h"

struct inserter {
    const struct function *function;
    struct planner *planner;
    const struct probe_options *options;
    struct probe_channel channel;
    struct emitter e;
    struct relocated *result;
    struct sass_hazards hazards; /* at the current place */
    uint32_t group_end;          /* no probe may stand before an instruction below this */
};

static inline struct sass_word *inserter_copy_of(struct inserter *in, uint32_t index)
{
    return emitted_word(&in->e, in->result->moved_to[index]);
}

/* Finds scratch that leaves `keep` alone, and readies the place before instruction `index`. */
bool inserter_open(struct inserter *in, uint32_t index, const struct regset *keep,
                   struct scratch *scratch, struct error *err);

/* The same for a probe that needs only so many pairs, and neither branches nor sets a predicate. */
bool inserter_open_plain(struct inserter *in, uint32_t index, const struct regset *keep,
                         unsigned pairs, struct scratch *scratch, struct error *err);

/* A *gate* is a short test that lets a warp pass over longer probes. This borrows so many pairs for
   one, and more if they are free. False if no gate can stand there; nothing is emitted then. */
bool inserter_open_gate(struct inserter *in, uint32_t index, const struct regset *keep,
                        unsigned pairs, struct scratch *scratch);

/* Begins a detour, which the caller ends, for a warp in any lane of which `alarm` holds. */
struct detour inserter_close_gate(struct inserter *in, const struct scratch *scratch,
                                  struct sass_predicate alarm);

/* Only readies the place, for a probe that has its scratch already, or NULL if it needs none. */
void inserter_make_room(struct inserter *in, uint32_t index, const struct scratch *scratch);
