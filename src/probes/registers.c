/* `reg_trace`: the registers that each instruction names. */
#include "rewrite/steps.h"
#include "sass/traced_registers.h"

static void add_register_step(struct step_builder *builder)
{
    struct sass_traced_registers traced;
    sass_trace_registers(builder->insn, &traced);

    struct wire_step step = step_start(builder);
    for (unsigned i = 0; i < traced.count; i++)
        step_add_numbered(builder, traced.registers[i], (uint8_t)traced.registers[i],
                          step.flags & WIRE_AFTER);
    for (unsigned i = 0; i < traced.uniform_count; i++)
        step_add_numbered(builder, traced.uniforms[i], traced.uniform_numbers[i],
                          step.flags & WIRE_AFTER);
    step.uniform_count = traced.uniform_count;
    step_finish(builder, &step);
}

const struct probe registers_probe = {MODE_REG, .add_steps = add_register_step};
