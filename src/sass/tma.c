#include "sass/tma.h"

#include "sass/tables/form.h"

enum {
    BIT_MULTICAST = 75,
    BIT_IM2COL = 82,
};

static sass_reg after(sass_reg reg, unsigned steps)
{
    return reg == REG_URZ ? reg : (sass_reg)(reg + steps);
}

bool sass_tma_operands(const struct sass_insn *insn, struct sass_tma *tma)
{
    if (insn->op != OP_UTMALDG && insn->op != OP_UTMASTG && insn->op != OP_UTMAREDG)
        return false;

    const struct sass_operand *arguments = &insn->operands[0];
    bool is_load = insn->op == OP_UTMALDG;
    bool has_extra = insn->operand_count > 2 && insn->operands[2].kind == OPERAND_REGISTER;
    bool is_multicast = has_extra && sass_bit(insn->word, BIT_MULTICAST);
    unsigned addresses = is_load ? 2 : 1;

    *tma = (struct sass_tma){
        .is_load = is_load,
        .is_im2col = (has_extra || !is_load) && sass_bit(insn->word, BIT_IM2COL),
        .is_multicast = is_multicast,
        .rank = (uint8_t)(arguments->width - addresses),
        .descriptor = insn->operands[1].reg,
        .shared = arguments->reg,
        .barrier = is_load ? after(arguments->reg, 1) : REG_URZ,
        .coordinates = after(arguments->reg, addresses),
        .multicast = is_multicast ? insn->operands[2].reg : REG_URZ,
    };
    return true;
}
