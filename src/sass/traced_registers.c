#include "sass/traced_registers.h"

#include "base/util.h"
#include "sass/tables/form.h"

static void add_general(sass_reg first, unsigned width, struct sass_traced_registers *out)
{
    for (unsigned i = 0; i < width && out->count < SASS_MAX_TRACED_REGISTERS; i++)
        out->registers[out->count++] = (sass_reg)min_u64(first + i, REG_RZ);
}

static void add_uniform(const struct sass_arch *arch, sass_reg first, unsigned width,
                        struct sass_traced_registers *out)
{
    unsigned zero = (1U << arch->uniform_register_bits) - 1;
    unsigned number = first == REG_URZ ? zero : (unsigned)first - REG_UR0;
    for (unsigned i = 0; i < width && out->uniform_count < SASS_MAX_TRACED_REGISTERS; i++) {
        out->uniforms[out->uniform_count] = number + i < zero ? (sass_reg)(first + i) : REG_URZ;
        out->uniform_numbers[out->uniform_count++] = (uint8_t)min_u64(number + i, UINT8_MAX);
    }
}

/* Adds nothing for a predicate or REG_END. */
static void add(const struct sass_insn *insn, sass_reg first, unsigned width,
                struct sass_traced_registers *out)
{
    if (reg_is_general(first))
        add_general(first, width, out);
    else if (reg_is_uniform(first))
        add_uniform(insn->arch, first, width, out);
}

void sass_trace_registers(const struct sass_insn *insn, struct sass_traced_registers *out)
{
    *out = (struct sass_traced_registers){0};
    for (unsigned i = 0; i < insn->operand_count; i++) {
        const struct sass_operand *operand = &insn->operands[i];
        if (operand->kind == OPERAND_REGISTER || operand->kind == OPERAND_DESCRIPTOR) {
            add(insn, operand->reg, operand->is_data ? operand->width : 1, out);
        } else if (operand->kind == OPERAND_ADDRESS) {
            /* [UR4] has no base, though its word holds RZ. */
            if (operand->reg != REG_RZ || operand->uniform == REG_END)
                add(insn, operand->reg, 1, out);
            add(insn, operand->uniform, 1, out);
            add(insn, operand->descriptor, 2, out);
        }
    }
}
