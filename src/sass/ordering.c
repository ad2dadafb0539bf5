#include "sass/ordering.h"

#include "sass/modifiers.h"
#include "sass/sync.h"
#include "sass/tma.h"

#define ACCESS_STRENGTH SASS_FIELD(77, 4)
#define TURING_SCOPE SASS_FIELD(77, 2)
#define TURING_IS_STRONG SASS_FIELD(80, 1)
#define FENCE_SCOPE SASS_FIELD(76, 3)
#define WARPGROUP_WAITS SASS_FIELD(79, 1)
#define FENCE_IS_GLOBAL SASS_FIELD(72, 1)
#define CACHE_OPERATION SASS_FIELD(87, 4)
#define BULK_HAS_BYTE_MASK SASS_FIELD(84, 1)

enum {
    INVALIDATE_ALL = 4,
    TURING_MMIO = 3, /* in the upper half of the strength field */
};

/* The scope field of a fence, and of an access on Turing. */
enum reach {
    REACH_CTA,
    REACH_SM,
    REACH_SYSTEM = 3,
    REACH_PART_OF_CTA = 6,
};

/* The strength field of an access after Turing. Values that are not listed are weak. */
enum strength {
    STRONG_SM_PRIVATE = 4, /* but .CONSTANT in a load */
    STRONG_SM = 5,
    STRONG_GPU_PRIVATE = 6,
    STRONG_GPU = 7,
    MMIO_GPU = 8,
    STRONG_SYSTEM = 10,
    MMIO_SYSTEM = 12,
    STRONG_SYSTEM_ORDERED = 14, /* these two are only in Blackwell's stores */
    MMIO_SYSTEM_ORDERED = 15,
};

static enum sass_role barrier_role(const struct sass_insn *insn)
{
    struct sass_sync sync = sass_describe_sync(insn);
    switch (sync.kind) {
    case SYNC_NAMED_BARRIER:
        return sync.waits ? ROLE_BARRIER_SYNC : ROLE_BARRIER_ARRIVE;
    case SYNC_MBARRIER_TEST:
        return ROLE_MBARRIER_TEST;
    case SYNC_MBARRIER_UPDATE:
        return insn->op == OP_ARRIVES ? ROLE_MBARRIER_COPY_ARRIVE : ROLE_MBARRIER_ARRIVE;
    case SYNC_MBARRIER_INIT:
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
        [OP_MEMBAR] = ROLE_FENCE,
        [OP_FENCE] = ROLE_PROXY_FENCE,
        [OP_EXIT] = ROLE_EXIT,
    };
    if (insn->op == OP_SYNCS || insn->op == OP_BAR || insn->op == OP_ARRIVES)
        return barrier_role(insn);
    if (insn->flags & INSN_WGMMA_WAIT)
        return ROLE_WGMMA_WAIT;
    if (insn->op == OP_WARPGROUP && sass_get(insn->word, WARPGROUP_WAITS))
        return ROLE_WARPGROUP_SYNC;
    return insn->flags & INSN_WGMMA ? ROLE_WGMMA : roles[insn->op];
}

static bool is_unknown_on_blackwell(const struct sass_insn *insn)
{
    struct sass_tma tma;
    if (sass_tma_operands(insn, &tma))
        return tma.is_gather;
    switch (insn->op) {
    case OP_UBLKCP:
        return sass_get(insn->word, BULK_HAS_BYTE_MASK);
    case OP_UTCHMMA:
    case OP_UTCIMMA:
    case OP_UTCQMMA:
    case OP_UTCOMMA:
    case OP_UTCCP:
    case OP_UMEMSETS:
    case OP_USTGR:
    case OP_UREDGR:
        return true;
    default:
        return false;
    }
}

bool sass_ordering_is_unknown(const struct sass_insn *insn)
{
    return sass_describe_sync(insn).kind == SYNC_UNKNOWN ||
           (insn->arch->generation >= SM_100 && is_unknown_on_blackwell(insn));
}

static enum sass_scope scope_of_reach(uint64_t reach)
{
    bool is_near = reach == REACH_CTA || reach == REACH_SM || reach == REACH_PART_OF_CTA;
    return is_near ? SCOPE_BLOCK : SCOPE_DEVICE;
}

static enum sass_scope access_scope(const struct sass_insn *insn)
{
    if (insn->arch->generation == SM_75)
        return sass_get(insn->word, TURING_IS_STRONG)
                   ? scope_of_reach(sass_get(insn->word, TURING_SCOPE))
                   : SCOPE_WEAK;

    bool is_load = insn->op == OP_LD || insn->op == OP_LDG;
    bool can_be_ordered = insn->op == OP_STG && insn->arch->generation >= SM_100;
    switch (sass_get(insn->word, ACCESS_STRENGTH)) {
    case STRONG_SM_PRIVATE:
        return is_load ? SCOPE_WEAK : SCOPE_BLOCK;
    case STRONG_SM:
        return SCOPE_BLOCK;
    case STRONG_GPU_PRIVATE:
    case STRONG_GPU:
    case MMIO_GPU:
    case STRONG_SYSTEM:
    case MMIO_SYSTEM:
        return SCOPE_DEVICE;
    case STRONG_SYSTEM_ORDERED:
    case MMIO_SYSTEM_ORDERED:
        return can_be_ordered ? SCOPE_DEVICE : SCOPE_WEAK;
    default:
        return SCOPE_WEAK;
    }
}

enum sass_scope sass_scope(const struct sass_insn *insn)
{
    switch (insn->op) {
    case OP_MEMBAR:
        return scope_of_reach(sass_get(insn->word, FENCE_SCOPE));
    case OP_ATOMS: /* the memory's own SM performs it, whoever asks */
        return SCOPE_DEVICE;
    case OP_LD:
    case OP_LDG:
    case OP_ST:
    case OP_STG:
    case OP_ATOM:
    case OP_ATOMG:
    case OP_REDG:
    case OP_SUATOM:
    case OP_SURED:
        return access_scope(insn);
    default:
        return SCOPE_WEAK;
    }
}

bool sass_is_volatile(const struct sass_insn *insn)
{
    if (sass_role(insn) != ROLE_ACCESS || sass_scope(insn) != SCOPE_DEVICE)
        return false;
    return insn->arch->generation == SM_75 ? sass_get(insn->word, TURING_SCOPE) == REACH_SYSTEM
                                           : sass_get(insn->word, ACCESS_STRENGTH) == STRONG_SYSTEM;
}

bool sass_reaches_beyond_gpu(const struct sass_insn *insn)
{
    if (insn->op == OP_MEMBAR)
        return sass_get(insn->word, FENCE_SCOPE) == REACH_SYSTEM;
    uint64_t strength = sass_get(insn->word, ACCESS_STRENGTH);
    bool is_mmio =
        insn->arch->generation == SM_75
            ? strength >> 2 == TURING_MMIO
            : strength == MMIO_GPU || strength == MMIO_SYSTEM || strength == MMIO_SYSTEM_ORDERED;
    return insn->op == OP_LDGMC || (insn->op == OP_STG && is_mmio);
}

bool sass_invalidates_cache(const struct sass_insn *insn)
{
    return insn->op == OP_CCTL && sass_get(insn->word, CACHE_OPERATION) == INVALIDATE_ALL;
}

bool sass_fences_shared(const struct sass_insn *insn)
{
    return !sass_get(insn->word, FENCE_IS_GLOBAL);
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
