/* The probe that holds a warp back ahead of an instruction.
 *
 * It watches the GPU's timer with all its active lanes together, for as long as the slowest of
 * them asks. NANOSLEEP would let a sibling path run, in the middle of a block whose temporaries
 * are in the uniform registers that both share. */
#pragma once

#include "rewrite/delay_plan.h"
#include "rewrite/probe_channel.h"

/* At the end of a kernel's prologue. `plan` may be NULL. */
void delay_emit_prologue(struct emitter *e, const struct delay_plan *plan);

struct delay_probe {
    const struct delay_config *config;
    const struct delay_plan *plan;
    const struct delay_point *point;
    const struct sass_insn *insn;
    const struct sass_hazards *hazards;
};

/* A whole probe. `scratch` must leave the instruction's guard alone. */
void delay_emit(struct probe_channel *channel, const struct scratch *scratch,
                const struct delay_probe *probe);
