#include "sass/atomic.h"

#include "sass/tables/form.h"

#define ATOMIC_TYPE SASS_FIELD(73, 3) /* before Hopper */
#define ATOMIC_OPERATION SASS_FIELD(87, 4)
#define REDUCTION_OPERATION SASS_FIELD(87, 3)
#define FLOAT_OPERATION SASS_FIELD(88, 2) /* from Hopper on */

enum {
    OPCODE_ATOM_WITHOUT_SOURCE = 0xf8a,
    OPCODE_ATOMS_WITHOUT_SOURCE = 0xf8c,
    BIT_INTEGER_OPCODE = 3, /* from Hopper on, clear in the atomics on floating-point numbers */
};

enum atomic_type {
    TYPE_FLOAT = 3,
    TYPE_HALVES = 4,
    TYPE_DOUBLE = 6,
};

enum atomic_operation {
    OPERATION_ADD = 0,
    OPERATION_INCREMENT = 3,
    OPERATION_OR = 6,
    OPERATION_XOR = 7,
    OPERATION_EXCHANGE = 8,
    OPERATION_ARRIVE = 9, /* before Hopper */
};

static bool is_on_floats(const struct sass_insn *insn)
{
    if (insn->op == OP_ATOMS)
        return false;
    if (insn->arch->generation >= SM_90)
        return !sass_bit(insn->word, BIT_INTEGER_OPCODE);
    uint64_t type = sass_get(insn->word, ATOMIC_TYPE);
    return type == TYPE_FLOAT || type == TYPE_HALVES || type == TYPE_DOUBLE;
}

static enum sass_atomic atomic_with_one_source(const struct sass_insn *insn)
{
    bool is_float = is_on_floats(insn);
    if (is_float && insn->arch->generation >= SM_90)
        return sass_get(insn->word, FLOAT_OPERATION) == OPERATION_ADD ? ATOMIC_NEUTRAL_AT_ZERO
                                                                      : ATOMIC_OTHER;

    switch (sass_get(insn->word, insn->op == OP_REDG ? REDUCTION_OPERATION : ATOMIC_OPERATION)) {
    case OPERATION_ADD:
        return is_float ? ATOMIC_NEUTRAL_AT_ZERO : ATOMIC_ADD;
    case OPERATION_INCREMENT:
        return ATOMIC_INCREMENT;
    case OPERATION_OR:
    case OPERATION_XOR:
        return ATOMIC_NEUTRAL_AT_ZERO;
    case OPERATION_EXCHANGE:
        return ATOMIC_EXCHANGE;
    default:
        return ATOMIC_OTHER;
    }
}

enum sass_atomic sass_describe_atomic(const struct sass_insn *insn, sass_reg *compared)
{
    if (insn->op != OP_ATOM && insn->op != OP_ATOMG && insn->op != OP_ATOMS && insn->op != OP_REDG)
        return ATOMIC_NONE;
    unsigned sources = 0;
    for (unsigned i = 0; i < insn->operand_count; i++) {
        const struct sass_operand *operand = &insn->operands[i];
        if (operand->is_data && !operand->written && sources++ == 0)
            *compared = operand->reg;
    }
    if (sources == 1)
        return atomic_with_one_source(insn);
    return sources == 2 ? ATOMIC_COMPARE_AND_SWAP : ATOMIC_OTHER;
}

bool sass_atomic_arrives(const struct sass_insn *insn)
{
    uint64_t opcode = sass_get(insn->word, SASS_OPCODE);
    return insn->arch->generation < SM_90 &&
           (opcode == OPCODE_ATOM_WITHOUT_SOURCE || opcode == OPCODE_ATOMS_WITHOUT_SOURCE) &&
           sass_get(insn->word, ATOMIC_OPERATION) == OPERATION_ARRIVE;
}
