#include "sass/tma.h"

#include "sass/tables/form.h"

#define RANK SASS_FIELD(79, 3)

enum {
    BIT_MULTICAST = 75,
    BIT_IM2COL = 82,
    BIT_WIDE_IM2COL = 83,
};

static sass_reg after(sass_reg reg, unsigned steps)
{
    return reg == REG_URZ ? reg : (sass_reg)(reg + steps);
}

static bool is_im2col(const struct sass_insn *insn, bool has_extra)
{
    if (insn->op != OP_UTMALDG)
        return sass_bit(insn->word, BIT_IM2COL);
    bool is_wide = insn->arch->generation >= SM_100 && sass_bit(insn->word, BIT_WIDE_IM2COL);
    return has_extra && (is_wide || sass_bit(insn->word, BIT_IM2COL));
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
    unsigned rank = 1 + (unsigned)sass_get(insn->word, RANK);

    *tma = (struct sass_tma){
        .is_load = is_load,
        .is_im2col = is_im2col(insn, has_extra),
        .is_multicast = is_multicast,
        .is_gather = arguments->width != addresses + rank,
        .rank = (uint8_t)rank,
        .descriptor = insn->operands[1].reg,
        .shared = arguments->reg,
        .barrier = is_load ? after(arguments->reg, 1) : REG_URZ,
        .coordinates = after(arguments->reg, addresses),
        .multicast = is_multicast ? insn->operands[2].reg : REG_URZ,
    };
    return true;
}
