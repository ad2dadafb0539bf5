/* `branch_trace`: the lanes that take each guarded branch. */
#include "rewrite/steps.h"

static bool wants(const struct probe_options *options, const struct function *function,
                  uint32_t index)
{
    (void)options;
    const struct sass_insn *insn = &function->insns[index];
    return insn->flow == FLOW_BRANCH && !sass_always_runs(insn);
}

/* A record's lanes are those in which the guard holds, so the step needs no values. */
static void add_step(struct step_builder *builder)
{
    struct wire_step step = step_start(builder);
    step_finish(builder, &step);
}

const struct probe branch_probe = {MODE_BRANCH, .wants = wants, .add_steps = add_step};
