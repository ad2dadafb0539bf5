/* The device's side of the channel (see trace/channel_layout.h).
 *
 * Divergent paths of a warp share its state. They take turns only at instructions that yield, and
 * probes have none. Even so, the loops here keep nothing in that state while they wait. */
#pragma once

#include "base/array.h"
#include "rewrite/scratch.h"
#include "trace/twin_parameter.h"

#include <stddef.h>

/* Where a member of the channel_parameter lies in bank 0. */
#define CHANNEL_PARAMETER(channel, member)                                                         \
    ((channel)->parameter + (uint32_t)offsetof(struct channel_parameter, member))

/* The warp's state, in four uniform registers that the kernel does not name. */
enum warp_state {
    STATE_CURSOR,    /* a pair: where the next event goes */
    STATE_LANES = 2, /* those that have not exited; 0 in a warp that is not traced */
    STATE_WARP,      /* its number; with the top bit set outside a quiet twin's sample */
    STATE_REGISTERS,
};

/* The state of the probes that count, in four such registers. */
enum {
    STATE_COUNTERS, /* a pair: this SM's copy */
    STATE_TEMPORARY = 2,
    STATE_ONE, /* always 1 */

    /* One uniform instruction can use another's result after this many cycles. Any instruction can
       after the second figure. */
    UNIFORM_TO_UNIFORM_CYCLES = 5,
    UNIFORM_SETTLE_CYCLES = 13,
};

struct probe_channel {
    struct emitter *e;
    sass_reg state;
    uint32_t parameter; /* where the channel_parameter lies in bank 0 */
    uint32_t chunk_size;
    uint32_t spare_room; /* what channel_emit_reserve leaves free besides */
    bool is_quiet;
    bool selects_warps;
    /* The warps that are left out then run a plain copy of the code, instead of passing over each
       probe. */
    bool has_plain_copy;
    struct label plain_copy;
    size_t pointer_targets;
    uint32_t first_pointer_target; /* in bank 0 */
    sass_reg dispatch_pair;        /* see probe_dispatch.h */
    ARRAY(struct refill) refills;  /* the routines that are called for so far */
};

/* At the kernel's entry, where every register is free. */
void channel_emit_prologue(struct probe_channel *channel);

void channel_emit_warp_number(struct probe_channel *channel, sass_reg to);

/* Branches to `skip` in a warp that is not traced. */
void channel_emit_selection(struct probe_channel *channel, const struct scratch *scratch,
                            struct label skip);

/* The same for a probe that sends rarely, which runs in every warp of a quiet twin. */
void channel_emit_rare_selection(struct probe_channel *channel, const struct scratch *scratch,
                                 struct label skip);

/* In a quiet twin, branches to `skip` in a warp that has sent nothing yet, once enough such warps
   have asked about a topic. The second data register holds the topic's number, the same in
   all lanes. */
void channel_emit_ration(struct probe_channel *channel, const struct scratch *scratch,
                         struct label skip);

/* These two bracket the sending of an event ahead of an instruction that may fault. Only a topic's
   first few are sent. The others wait for one of those, since their fault would cut it off. */
void channel_emit_turn(struct probe_channel *channel, const struct scratch *scratch,
                       enum channel_topic topic, struct label skip);
void channel_emit_turn_taken(struct probe_channel *channel, const struct scratch *scratch,
                             enum channel_topic topic);

/* Makes sure that `bytes` fit at the cursor. */
void channel_emit_reserve(struct probe_channel *channel, const struct scratch *scratch,
                          uint32_t bytes);

/* A whole probe, ahead of an EXIT: the last lanes to leave hand the chunk back. */
void channel_emit_retire(struct probe_channel *channel, const struct scratch *scratch,
                         const struct sass_insn *exit);

/* After the last instruction: the routines that channel_emit_reserve calls. */
void channel_emit_refills(struct probe_channel *channel);

void probe_emit_branch_if(struct emitter *e, struct sass_predicate condition, struct label target);

/* Sets `predicate` in just one of the active lanes. It may overwrite the two registers. */
void probe_emit_elect(struct emitter *e, sass_reg predicate, sass_reg spare, sass_reg other_spare);

/* Puts in `to` the active lanes where `predicate` holds. If that is a uniform predicate, scratch's
 * predicate is overwritten. */
void probe_emit_mask(struct emitter *e, const struct scratch *scratch, sass_reg to,
                     struct sass_predicate predicate);
