#include "sass/activity.h"

#include "base/modes.h"

enum sass_activity sass_activity(const struct sass_insn *insn)
{
    switch (insn->op) {
    case OP_BAR:
        return ACTIVITY_BARRIER;
    case OP_UCGABAR_WAIT:
        return ACTIVITY_CLUSTER_BARRIER;
    case OP_SYNCS:
        return insn->flags & INSN_YIELDS ? ACTIVITY_MBARRIER : ACTIVITY_NONE;
    case OP_WARPGROUP: /* otherwise it announces the MMAs that follow */
        return insn->flags & INSN_WGMMA_WAIT ? ACTIVITY_MMA_WAIT : ACTIVITY_MMA;
    case OP_DEPBAR:
        return ACTIVITY_COPY_WAIT;
    case OP_ACQBULK:
        return ACTIVITY_GRID_WAIT;
    case OP_MEMBAR:
        return ACTIVITY_FENCE;
    case OP_NANOSLEEP:
        return ACTIVITY_SLEEP;
    case OP_UTMALDG:
    case OP_UTMASTG:
    case OP_UTMAREDG:
    case OP_UTMAPF:
    case OP_UBLKCP:
    case OP_UBLKRED:
    case OP_UBLKPF:
        return ACTIVITY_TMA;
    case OP_UTCHMMA:
    case OP_UTCIMMA:
    case OP_UTCQMMA:
    case OP_UTCOMMA:
        return ACTIVITY_MMA;
    default:
        if (insn->flags & INSN_WGMMA)
            return ACTIVITY_MMA;
        return insn->flags & INSN_CLOCK_READ ? ACTIVITY_CLOCK : ACTIVITY_NONE;
    }
}
