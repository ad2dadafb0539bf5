/* `tma_trace`: each tensor transfer's descriptor and operands. */
#include "sass/tma.h"
#include "rewrite/steps.h"

static bool wants(const struct probe_options *options, const struct function *function,
                  uint32_t index)
{
    (void)options;
    struct sass_tma tma;
    return sass_tma_operands(&function->insns[index], &tma);
}

static void add_tma_step(struct step_builder *builder)
{
    struct sass_tma tma;
    sass_tma_operands(builder->insn, &tma);

    struct wire_step step = step_start(builder);
    step.flags = (tma.is_load ? WIRE_LOAD : 0) | (tma.is_im2col ? WIRE_IM2COL : 0) |
                 (tma.is_multicast ? WIRE_MULTICAST : 0);
    step_add_capture(builder, (struct capture){CAPTURE_DESCRIPTOR, .reg = tma.descriptor}, 0);
    step_add_register(builder, tma.descriptor, false);
    step_add_register(builder, group_member(tma.descriptor, 1), false);
    step_add_register(builder, tma.shared, false);
    step_add_register(builder, tma.barrier, false);
    step_add_register(builder, tma.multicast, false);
    for (unsigned i = 0; i < (tma.is_gather ? TMA_GATHER_COORDINATES : tma.rank); i++)
        step_add_register(builder, group_member(tma.coordinates, i), false);
    step_finish(builder, &step);
}

const struct probe tma_probe = {MODE_TMA, .wants = wants, .add_steps = add_tma_step};
