#include "sass/atomic.h"

#include "sass/tables/form.h"

#define ATOMIC_TYPE SASS_FIELD(73, 3) /* before Hopper */
#define ATOMIC_OPERATION SASS_FIELD(87, 4)
#define REDUCTION_OPERATION SASS_FIELD(87, 3)
#define FLOAT_OPERATION SASS_FIELD(88, 2) /* from Hopper on */

enum {
    OPCODE_ATOM_WITHOUT_SOURCE = 0xf8a,
    OPCODE_ATOMS_WITHOUT_SOURCE = 0xf8c,
    BIT_RETURNS_SUCCESS = 87,
    BIT_INTEGER_OPCODE = 3, /* from Hopper on, clear in the atomics on floating-point numbers */
};

enum atomic_type {
    TYPE_FLOAT = 3,
    TYPE_HALVES = 4,
    TYPE_DOUBLE = 6,
};

enum atomic_operation {
    OPERATION_ADD = 0,
    OPERATION_MIN = 1,
    OPERATION_MAX = 2,
    OPERATION_INCREMENT = 3,
    OPERATION_DECREMENT = 4,
    OPERATION_AND = 5,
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

static uint64_t operation_of(const struct sass_insn *insn)
{
    return sass_get(insn->word, insn->op == OP_REDG ? REDUCTION_OPERATION : ATOMIC_OPERATION);
}

static enum sass_atomic atomic_with_one_source(const struct sass_insn *insn)
{
    bool is_float = is_on_floats(insn);
    if (is_float && insn->arch->generation >= SM_90)
        return sass_get(insn->word, FLOAT_OPERATION) == OPERATION_ADD ? ATOMIC_NEUTRAL_AT_ZERO
                                                                      : ATOMIC_OTHER;

    switch (operation_of(insn)) {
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

bool sass_atomic_apply(const struct sass_insn *insn, uint32_t old, uint32_t *value)
{
    sass_reg compared;
    enum sass_atomic kind = sass_describe_atomic(insn, &compared);
    uint32_t operand = *value;
    if (kind == ATOMIC_NONE || kind == ATOMIC_COMPARE_AND_SWAP || is_on_floats(insn))
        return false;
    const uint32_t results[] = {
        [OPERATION_ADD] = old + operand,
        [OPERATION_MIN] = old < operand ? old : operand,
        [OPERATION_MAX] = old > operand ? old : operand,
        [OPERATION_INCREMENT] = old >= operand ? 0 : old + 1,
        [OPERATION_DECREMENT] = old == 0 || old > operand ? operand : old - 1,
        [OPERATION_AND] = old & operand,
        [OPERATION_OR] = old | operand,
        [OPERATION_XOR] = old ^ operand,
        [OPERATION_EXCHANGE] = operand,
    };
    uint64_t operation = operation_of(insn);
    bool depends_on_sign =
        (operation == OPERATION_MIN || operation == OPERATION_MAX) && (int32_t)(old ^ operand) < 0;
    if (operation > OPERATION_EXCHANGE || depends_on_sign)
        return false;
    *value = results[operation];
    return true;
}

bool sass_atomic_adds_floats(const struct sass_insn *insn)
{
    sass_reg compared;
    return sass_describe_atomic(insn, &compared) == ATOMIC_NEUTRAL_AT_ZERO && is_on_floats(insn);
}

bool sass_swap_returns_success(const struct sass_insn *insn)
{
    sass_reg compared;
    return insn->op == OP_ATOMS && sass_bit(insn->word, BIT_RETURNS_SUCCESS) &&
           sass_describe_atomic(insn, &compared) == ATOMIC_COMPARE_AND_SWAP;
}

bool sass_atomic_arrives(const struct sass_insn *insn)
{
    uint64_t opcode = sass_get(insn->word, SASS_OPCODE);
    return insn->arch->generation < SM_90 &&
           (opcode == OPCODE_ATOM_WITHOUT_SOURCE || opcode == OPCODE_ATOMS_WITHOUT_SOURCE) &&
           sass_get(insn->word, ATOMIC_OPERATION) == OPERATION_ARRIVE;
}
