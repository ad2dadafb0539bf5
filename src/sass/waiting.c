#include "sass/waiting.h"

#include "sass/activity.h"
#include "sass/atomic.h"
#include "sass/ordering.h"

static unsigned traits_of_access(const struct sass_insn *insn)
{
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    if (sass_memory_operands(insn, memory) > 0 && !memory[0].stores)
        return sass_scope(insn) != SCOPE_WEAK ? LOOP_POLLS : 0;
    sass_reg compared;
    enum sass_atomic atomic = sass_describe_atomic(insn, &compared);
    bool tries_lock = atomic == ATOMIC_COMPARE_AND_SWAP || atomic == ATOMIC_EXCHANGE;
    return tries_lock ? LOOP_POLLS | LOOP_TRIES : LOOP_WORKS;
}

static unsigned traits_of_role(const struct sass_insn *insn)
{
    switch (sass_role(insn)) {
    case ROLE_NONE:
        if (insn->op == OP_UNKNOWN || (insn->flow != FLOW_NEXT && insn->flow != FLOW_BRANCH))
            return LOOP_CALLS;
        return insn->op == OP_NANOSLEEP ? LOOP_POLLS : 0;
    case ROLE_ACCESS:
        return traits_of_access(insn);
    case ROLE_MBARRIER_TEST:
        return LOOP_POLLS | LOOP_TRIES;
    case ROLE_WARP_SYNC:
    case ROLE_FENCE:
    case ROLE_EXIT:
        return 0;
    default:
        return LOOP_WORKS;
    }
}

unsigned loop_traits_of(const struct sass_insn *insn)
{
    unsigned traits = traits_of_role(insn) | (insn->flags & INSN_YIELDS ? LOOP_YIELDS : 0);
    enum sass_activity activity = sass_activity(insn);
    if (activity == ACTIVITY_MBARRIER)
        return traits | LOOP_BLOCKS_ON_MBARRIER;
    bool is_idle = activity == ACTIVITY_SLEEP || insn->op == OP_BRA || insn->op == OP_YIELD;
    return is_idle ? traits : traits | LOOP_COMPUTES;
}

void loop_body_add(struct loop_body *body, const struct sass_insn *insn)
{
    struct regset read = insn->uses;
    regset_remove(&read, &body->written);
    regset_add(&body->inherited, &read);
    regset_add(&body->written, &insn->defs);
    body->traits |= loop_traits_of(insn);
    body->length++;
}
