/* `operand_trace`: the inputs of what starts, counts or waits for the work of the TMA unit and the
   tensor cores. */
#include "rewrite/steps.h"

static bool wants(const struct probe_options *options, const struct function *function,
                  uint32_t index)
{
    (void)options;
    const struct sass_insn *insn = &function->insns[index];
    return insn->flags & (INSN_WGMMA | INSN_WGMMA_WAIT) || insn->op == OP_SYNCS ||
           insn->op == OP_BAR || insn->op == OP_UBLKCP || insn->op == OP_STAS ||
           insn->op == OP_REDAS;
}

static void add_step(struct step_builder *builder)
{
    struct wire_step step = step_start(builder);
    step.flags = 0;
    step_add_inputs(builder, &step);
    step_finish(builder, &step);
}

const struct probe operands_probe = {MODE_OPERANDS, .wants = wants, .add_steps = add_step};
