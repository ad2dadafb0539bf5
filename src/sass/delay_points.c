#include "sass/delay_points.h"

#include "base/modes.h"

#include <string.h>

/* Modifiers, which the tables leave out. Read from nvdisasm's text for sm_90. */
#define LOW_OPCODE SASS_FIELD(0, 12)
#define IS_TRYWAIT SASS_FIELD(72, 1)
#define IS_EXCHANGE SASS_FIELD(72, 1)
#define IS_REDUCTION SASS_FIELD(74, 1)
#define ARRIVAL_KIND SASS_FIELD(84, 3)
#define IS_CAST SASS_FIELD(87, 1)

enum {
    SYNCS_PHASECHK = 0x5a7,
    SYNCS_ARRIVE = 0x9a7,
    SYNCS_UNIFORM_UPDATE = 0x5b2,
    ATOMS_COMPARE = 0x38d,
    ARRIVAL_A1T0 = 1,
};

static bool is_mbarrier_point(struct sass_word word)
{
    switch (sass_get(word, LOW_OPCODE)) {
    case SYNCS_PHASECHK:
        return sass_get(word, IS_TRYWAIT);
    case SYNCS_ARRIVE:
        return sass_get(word, IS_REDUCTION) && sass_get(word, ARRIVAL_KIND) == ARRIVAL_A1T0;
    case SYNCS_UNIFORM_UPDATE:
        return sass_get(word, IS_EXCHANGE);
    default:
        return false;
    }
}

bool sass_is_delay_point(const struct sass_insn *insn)
{
    const char *name = sass_op_name(insn->op);
    switch (insn->op) {
    case OP_SYNCS:
        return is_mbarrier_point(insn->word);
    case OP_ATOMS:
        return sass_get(insn->word, LOW_OPCODE) == ATOMS_COMPARE && sass_get(insn->word, IS_CAST);
    case OP_ARRIVES: /* .LDGSTSBAR */
    case OP_ATOM:    /* .STRONG, as have the next four */
    case OP_ATOMG:
    case OP_REDG:
    case OP_SUATOM:
    case OP_SURED:
        return true;
    default:
        return strstr(name, "LD") || strstr(name, "ST") || insn->flags & INSN_WGMMA_WAIT ||
               insn->categories & BIT(CATEGORY_TMA);
    }
}
