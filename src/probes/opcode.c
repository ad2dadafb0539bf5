/* `opcode_only`: which lanes ran each instruction. */
#include "rewrite/steps.h"

static void add_step(struct step_builder *builder)
{
    struct wire_step step = step_start(builder);
    step_finish(builder, &step);
}

const struct probe opcode_probe = {MODE_OPCODE, .add_steps = add_step};
