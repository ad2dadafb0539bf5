#include "sass/ordering.h"

#include "sass/mbarrier_opcodes.h"

#define ACCESS_STRENGTH SASS_FIELD(77, 4)
#define FENCE_SCOPE SASS_FIELD(76, 3)
#define BARRIER_KIND SASS_FIELD(77, 2)

enum {
    STRENGTH_CONSTANT = 4, /* the lower ones are weak too */
    STRENGTH_SM = 5,
    FENCE_GPU = 2,
    BARRIER_ARRIVE = 1,
    BIT_WARPGROUP_WAIT = 79,
};

static enum sass_role mbarrier_role(const struct sass_insn *insn)
{
    switch (sass_get(insn->word, SASS_OPCODE)) {
    case OPCODE_MBARRIER_TEST:
        return ROLE_MBARRIER_TEST;
    case OPCODE_MBARRIER_ARRIVE:
        return ROLE_MBARRIER_ARRIVE;
    case OPCODE_MBARRIER_UPDATE:
        return ROLE_MBARRIER_INIT;
    default:
        return ROLE_NONE;
    }
}

enum sass_role sass_role(const struct sass_insn *insn)
{
    static const uint8_t roles[OP_COUNT] = {
        [OP_LD] = ROLE_ACCESS,
        [OP_LDG] = ROLE_ACCESS,
        [OP_LDS] = ROLE_ACCESS,
        [OP_LDSM] = ROLE_ACCESS,
        [OP_ST] = ROLE_ACCESS,
        [OP_STG] = ROLE_ACCESS,
        [OP_STS] = ROLE_ACCESS,
        [OP_STSM] = ROLE_ACCESS,
        [OP_ATOM] = ROLE_ACCESS,
        [OP_ATOMG] = ROLE_ACCESS,
        [OP_ATOMS] = ROLE_ACCESS,
        [OP_REDG] = ROLE_ACCESS,
        [OP_LDGSTS] = ROLE_COPY,
        [OP_STAS] = ROLE_REMOTE_STORE,
        [OP_REDAS] = ROLE_REMOTE_STORE,
        [OP_UBLKCP] = ROLE_BULK_COPY,
        [OP_UBLKRED] = ROLE_BULK_COPY,
        [OP_UTMALDG] = ROLE_TENSOR_COPY,
        [OP_UTMASTG] = ROLE_TENSOR_COPY,
        [OP_UTMAREDG] = ROLE_TENSOR_COPY,
        [OP_LDGDEPBAR] = ROLE_COMMIT,
        [OP_UTMACMDFLUSH] = ROLE_COMMIT,
        [OP_DEPBAR] = ROLE_GROUP_WAIT,
        [OP_WARPSYNC] = ROLE_WARP_SYNC,
        [OP_UCGABAR_ARV] = ROLE_CLUSTER_ARRIVE,
        [OP_UCGABAR_WAIT] = ROLE_CLUSTER_WAIT,
        [OP_ARRIVES] = ROLE_MBARRIER_COPY_ARRIVE,
        [OP_MEMBAR] = ROLE_FENCE,
        [OP_FENCE] = ROLE_PROXY_FENCE,
        [OP_EXIT] = ROLE_EXIT,
    };
    if (insn->op == OP_SYNCS)
        return mbarrier_role(insn);
    if (insn->op == OP_BAR)
        return sass_get(insn->word, BARRIER_KIND) == BARRIER_ARRIVE ? ROLE_BARRIER_ARRIVE
                                                                    : ROLE_BARRIER_SYNC;
    if (insn->flags & INSN_WGMMA_WAIT)
        return ROLE_WGMMA_WAIT;
    if (insn->op == OP_WARPGROUP && sass_bit(insn->word, BIT_WARPGROUP_WAIT))
        return ROLE_WARPGROUP_SYNC;
    return insn->flags & INSN_WGMMA ? ROLE_WGMMA : roles[insn->op];
}

enum sass_scope sass_scope(const struct sass_insn *insn)
{
    uint64_t strength = sass_get(insn->word, ACCESS_STRENGTH);
    switch (insn->op) {
    case OP_MEMBAR:
        return sass_get(insn->word, FENCE_SCOPE) < FENCE_GPU ? SCOPE_BLOCK : SCOPE_DEVICE;
    case OP_ATOMS: /* the memory's own SM performs it, whoever asks */
        return SCOPE_DEVICE;
    case OP_LD:
    case OP_LDG:
    case OP_ST:
    case OP_STG:
    case OP_ATOM:
    case OP_ATOMG:
    case OP_REDG:
        if (strength <= STRENGTH_CONSTANT)
            return SCOPE_WEAK;
        return strength == STRENGTH_SM ? SCOPE_BLOCK : SCOPE_DEVICE;
    default:
        return SCOPE_WEAK;
    }
}

struct sass_predicate sass_gate(const struct sass_insn *insn)
{
    if (insn->op == OP_EXIT)
        return insn->condition;
    if (insn->op == OP_LD || insn->op == OP_LDG || insn->op == OP_LDGSTS) {
        const struct sass_operand *last = &insn->operands[insn->operand_count - 1];
        if (last->kind == OPERAND_REGISTER && reg_is_predicate(last->reg))
            return (struct sass_predicate){last->reg, last->negated};
    }
    return (struct sass_predicate){REG_PT, false};
}
