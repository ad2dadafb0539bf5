/* The probe that holds a warp back ahead of an instruction.
 *
 * It watches the GPU's timer with all its active lanes together, for as long as the slowest of
 * them asks. NANOSLEEP would let a sibling path run, in the middle of a block whose temporaries
 * are in the uniform registers that both share. */
#pragma once

#include "probes/delay/plan.h"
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

/* Whether the instruction closes a loop that does nothing but wait on an mbarrier. Traced, such a
   loop would fill the link to the host, and so hold up the very warps that it waits for. */
bool delay_wants_pause(const struct config *config, const struct function *function,
                       uint32_t index);

/* A short delay there, for the lanes that go round again. `scratch` must leave their guard alone.
 */
void delay_emit_pause(struct probe_channel *channel, const struct scratch *scratch,
                      const struct sass_insn *branch, const struct sass_hazards *hazards);

/* A whole probe. `scratch` must leave the instruction's guard alone. */
void delay_emit(struct probe_channel *channel, const struct scratch *scratch,
                const struct delay_probe *probe);
