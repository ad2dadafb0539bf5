#include "sass/print.h"

#include <inttypes.h>

static const char *const special_registers[256] = {
    [0x00] = "SR_LANEID",        [0x03] = "SR_VIRTID",
    [0x21] = "SR_TID.X",         [0x22] = "SR_TID.Y",
    [0x23] = "SR_TID.Z",         [0x25] = "SR_CTAID.X",
    [0x26] = "SR_CTAID.Y",       [0x27] = "SR_CTAID.Z",
    [0x2e] = "SR_LWINHI",        [0x2f] = "SR_SWINHI",
    [0x38] = "SR_EQMASK",        [0x39] = "SR_LTMASK",
    [0x3a] = "SR_LEMASK",        [0x3b] = "SR_GTMASK",
    [0x3c] = "SR_GEMASK",        [0x43] = "SR_VIRTUALSMID",
    [0x50] = "SR_CLOCKLO",       [0x51] = "SR_CLOCKHI",
    [0x52] = "SR_GLOBALTIMERLO", [0x53] = "SR_GLOBALTIMERHI",
    [0x88] = "SR_CgaCtaId",      [0xff] = "SRZ",
};

static const char *const group_names[] = {
    [GROUP_PLAIN] = "",
    [GROUP_MATRIX] = "gdesc",
    [GROUP_TENSOR_MEMORY] = "tmem",
    [GROUP_INSTRUCTION] = "idesc",
};

static void print_in_file(const char *prefix, unsigned number, char constant, struct buffer *text)
{
    if (constant)
        buffer_printf(text, "%s%c", prefix, constant);
    else
        buffer_printf(text, "%s%u", prefix, number);
}

void sass_print_register(sass_reg reg, struct buffer *text)
{
    if (reg_is_general(reg))
        print_in_file("R", reg - REG_R0, reg == REG_RZ ? 'Z' : 0, text);
    else if (reg_is_uniform(reg))
        print_in_file("UR", reg - REG_UR0, reg == REG_URZ ? 'Z' : 0, text);
    else if (reg_is_predicate(reg))
        print_in_file("P", reg - REG_P0, reg == REG_PT ? 'T' : 0, text);
    else
        print_in_file("UP", reg - REG_UP0, reg == REG_UPT ? 'T' : 0, text);
}

static void print_signed(int64_t value, struct buffer *text)
{
    uint64_t size = value < 0 ? -(uint64_t)value : (uint64_t)value;
    buffer_printf(text, "%s0x%" PRIx64, value < 0 ? "-" : "", size);
}

static void print_bracketed(const char *name, sass_reg reg, struct buffer *text)
{
    buffer_printf(text, "%s[", name);
    sass_print_register(reg, text);
    buffer_putc(text, ']');
}

static void print_sum(const struct sass_operand *operand, sass_reg uniform, struct buffer *text)
{
    const char *plus = "";
    buffer_putc(text, '[');
    if (!reg_is_constant(operand->reg) || (uniform == REG_END && operand->value == 0)) {
        sass_print_register(operand->reg, text);
        buffer_puts(text, operand->kind == OPERAND_ADDRESS && operand->width == 2 ? ".64" : "");
        plus = "+";
    }
    if (uniform != REG_END) {
        buffer_puts(text, plus);
        sass_print_register(uniform, text);
        plus = "+";
    }
    if (operand->value != 0) {
        buffer_puts(text, plus);
        print_signed(operand->value, text);
    }
    buffer_putc(text, ']');
}

static void print_other(const struct sass_insn *insn, const struct sass_operand *operand,
                        uint64_t address, struct buffer *text)
{
    switch ((enum sass_other)operand->other) {
    case OTHER_SPECIAL_REGISTER:
        if (special_registers[operand->value])
            buffer_puts(text, special_registers[operand->value]);
        else
            buffer_printf(text, "SR%d", operand->value);
        break;
    case OTHER_BARRIER:
        buffer_printf(text, "B%d", operand->value);
        break;
    case OTHER_SCOREBOARD:
        buffer_printf(text, "SB%d", operand->value);
        break;
    case OTHER_TARGET:
        print_signed((int64_t)address + SASS_WORD_BYTES + insn->offset, text);
        break;
    case OTHER_PREDICATES:
        buffer_puts(text, reg_is_predicate(operand->reg) ? "PR" : "UPR");
        break;
    }
}

/* MOV.64 and UMOV.64 hold more than fits in an operand's `value`. */
static uint64_t immediate_of(const struct sass_insn *insn, const struct sass_operand *operand)
{
    bool is_long = operand->width == 2 && (insn->op == OP_MOV || insn->op == OP_UMOV);
    return is_long ? sass_get(insn->word, SASS_FIELD(24, 64)) : (uint32_t)operand->value;
}

static void print_operand(const struct sass_insn *insn, const struct sass_operand *operand,
                          uint64_t address, struct buffer *text)
{
    if (operand->negated)
        buffer_putc(text, operand->reg >= REG_P0 ? '!' : '-');

    switch ((enum sass_operand_kind)operand->kind) {
    case OPERAND_REGISTER:
        sass_print_register(operand->reg, text);
        break;
    case OPERAND_IMMEDIATE:
        buffer_printf(text, "0x%" PRIx64, immediate_of(insn, operand));
        break;
    case OPERAND_CONSTANT:
        if (operand->uniform == REG_END)
            buffer_printf(text, "c[0x%x]", operand->bank);
        else
            print_bracketed("cx", operand->uniform, text);
        print_sum(operand, REG_END, text);
        break;
    case OPERAND_ADDRESS:
        if (operand->descriptor != REG_END)
            print_bracketed("desc", operand->descriptor, text);
        buffer_puts(text, group_names[operand->group]);
        print_sum(operand, operand->uniform, text);
        break;
    case OPERAND_DESCRIPTOR:
        print_bracketed(group_names[operand->group], operand->reg, text);
        break;
    case OPERAND_OTHER:
        print_other(insn, operand, address, text);
        break;
    }
}

void sass_print(const struct sass_insn *insn, uint64_t address, struct buffer *text)
{
    if (insn->guard.negated || !reg_is_constant(insn->guard.reg)) {
        buffer_puts(text, insn->guard.negated ? "@!" : "@");
        sass_print_register(insn->guard.reg, text);
        buffer_putc(text, ' ');
    }
    buffer_puts(text, sass_op_name(insn->op));
    if (insn->op == OP_UNKNOWN)
        buffer_printf(text, " 0x%016" PRIx64 "%016" PRIx64, insn->word.high, insn->word.low);
    for (unsigned i = 0; i < insn->operand_count; i++) {
        buffer_puts(text, i == 0 ? " " : ", ");
        print_operand(insn, &insn->operands[i], address, text);
    }
    buffer_puts(text, " ;");
}
