#include "sass/delay_points.h"

#include "base/modes.h"
#include "sass/modifiers.h"
#include "sass/ordering.h"
#include "sass/tables/form.h"

#include <string.h>

/* Modifiers, which the tables leave out. Read from nvdisasm's text. */
#define IS_TRYWAIT SASS_FIELD(72, 1)
#define IS_EXCHANGE SASS_FIELD(72, 1)
#define HAS_BYTE_MASK SASS_FIELD(84, 1)
#define IS_BROADCAST SASS_FIELD(87, 1)
#define IS_CAST SASS_FIELD(87, 1)

enum {
    SYNCS_LOAD = 0x5b1,
    SYNCS_UNIFORM_LOAD = 0x9b2,
    ATOM_COMPARE = 0x38b,
    ATOMS_COMPARE = 0x38d,
    ATOMS_CAST = 0x58d,
    HMMA_IN_STEPS = 0x236,
    CCTL_LDCU = 0x540,
};

static bool is_mbarrier_point(struct sass_word word)
{
    switch (sass_get(word, SASS_OPCODE)) {
    case OPCODE_MBARRIER_TEST:
        return sass_get(word, IS_TRYWAIT);
    case OPCODE_MBARRIER_ARRIVE:
        return sass_get(word, ARRIVE_IS_REDUCTION) && sass_get(word, ARRIVE_MODE) == ONE_ARRIVAL;
    case OPCODE_MBARRIER_UPDATE:
        return sass_get(word, IS_EXCHANGE);
    case SYNCS_LOAD:
    case SYNCS_UNIFORM_LOAD:
        return true;
    default:
        return false;
    }
}

static bool is_cast(struct sass_word word)
{
    uint64_t opcode = sass_get(word, SASS_OPCODE);
    return (opcode == ATOM_COMPARE || opcode == ATOMS_COMPARE || opcode == ATOMS_CAST) &&
           sass_get(word, IS_CAST);
}

static bool is_strong(const struct sass_insn *insn)
{
    return sass_scope(insn) != SCOPE_WEAK;
}

bool sass_is_delay_point(const struct sass_insn *insn)
{
    const char *name = sass_op_name(insn->op);
    bool is_blackwell = insn->arch->generation >= SM_100;
    switch (insn->op) {
    case OP_SYNCS:
        return is_mbarrier_point(insn->word);
    case OP_ATOMS:
        return is_cast(insn->word);
    case OP_ARRIVES:        /* .LDGSTSBAR */
    case OP_UGETNEXTWORKID: /* .BROADCAST or .SELFCAST */
    case OP_UREDGR:         /* .STRONG */
    case OP_UTCBAR:
    case OP_UTCHMMA:
    case OP_UTCIMMA:
    case OP_UTCOMMA:
    case OP_UTCQMMA:
        return true;
    case OP_HMMA: /* .STEP0 to .STEP3 */
        return sass_get(insn->word, SASS_OPCODE) == HMMA_IN_STEPS;
    case OP_CCTL:
        return sass_get(insn->word, SASS_OPCODE) == CCTL_LDCU;
    case OP_R2UR:
        return is_blackwell && sass_get(insn->word, IS_BROADCAST);
    case OP_UBLKCP: /* .MULTICAST or .DST_G_BYTE_MASK */
        return sass_get(insn->word, BULK_IS_MULTICAST) ||
               (is_blackwell && sass_get(insn->word, HAS_BYTE_MASK));
    case OP_ATOM:
        return is_cast(insn->word) || is_strong(insn);
    case OP_ATOMG:
    case OP_REDG:
    case OP_SUATOM:
    case OP_SURED:
        return is_strong(insn);
    default:
        return strstr(name, "LD") || strstr(name, "ST") || insn->flags & INSN_WGMMA_WAIT ||
               insn->categories & BIT(CATEGORY_TMA);
    }
}
