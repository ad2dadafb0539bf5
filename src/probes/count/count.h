/* The probes of `instr_profile` (see counters.h). Their state takes the place of the channel's. */
#pragma once

#include "probes/count/counters.h"
#include "rewrite/probe_channel.h"

enum {
    STATE_COUNTERS = STATE_CURSOR, /* a pair: this SM's copy */
    STATE_TEMPORARY = STATE_LANES,
    STATE_ONE = STATE_WARP, /* always 1 */

    /* One uniform instruction can use another's result after this many cycles. Any instruction can
       after the second figure. */
    UNIFORM_TO_UNIFORM_CYCLES = 5,
    UNIFORM_SETTLE_CYCLES = 13,
};

void count_emit_prologue(struct probe_channel *channel, const struct counters *counters);

/* For a stretch whose counts are in registers. It touches nothing of the program's, so it neither
   waits nor needs scratch. */
void count_emit_in_registers(struct probe_channel *channel, const struct stretch *stretch);

void count_emit_in_memory(struct probe_channel *channel, struct scratch scratch,
                          const struct stretch *stretch);

/* Ahead of an EXIT. `held` has a bit for each held count to write out. */
void count_emit_exit(struct probe_channel *channel, struct scratch scratch,
                     const struct sass_insn *exit, const struct counters *counters, uint64_t held);
