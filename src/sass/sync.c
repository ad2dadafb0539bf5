#include "sass/sync.h"

#include "sass/atomic.h"
#include "sass/modifiers.h"

#define SOURCE_REGISTER SASS_FIELD(32, 8)
#define BARRIER_THREADS SASS_FIELD(42, 12)
#define BARRIER_NUMBER SASS_FIELD(54, 4)
#define BARRIER_KIND SASS_FIELD(77, 2)

enum {
    OPCODE_BAR_THREADS_IN_REGISTER = 0x91d,
    OPCODE_BAR_NUMBER_IN_REGISTER = 0x51d,
    OPCODE_BAR_BOTH_IN_REGISTER = 0x31d,
    BIT_TWO_CTAS = 85,
    BARRIER_ARRIVE = 1,
    COUNT_MASK = 0xfffff,
};

static struct sass_amount constant(uint64_t value)
{
    return (struct sass_amount){.constant = (uint32_t)value};
}

static struct sass_amount in_source(struct sass_word word, uint8_t shift, uint32_t mask)
{
    return (struct sass_amount){(sass_reg)sass_get(word, SOURCE_REGISTER), shift, mask, 0};
}

static struct sass_sync describe_named_barrier(struct sass_word word)
{
    struct sass_sync sync = {
        .kind = SYNC_NAMED_BARRIER,
        .arrives = true,
        .waits = sass_get(word, BARRIER_KIND) != BARRIER_ARRIVE,
        .barrier = constant(sass_get(word, BARRIER_NUMBER)),
        .threads = constant(sass_get(word, BARRIER_THREADS)),
    };
    uint64_t opcode = sass_get(word, SASS_OPCODE);
    if (opcode == OPCODE_BAR_NUMBER_IN_REGISTER || opcode == OPCODE_BAR_BOTH_IN_REGISTER)
        sync.barrier = in_source(word, 0, 0xf);
    if (opcode == OPCODE_BAR_THREADS_IN_REGISTER || opcode == OPCODE_BAR_BOTH_IN_REGISTER)
        sync.threads = in_source(word, opcode == OPCODE_BAR_BOTH_IN_REGISTER ? 16 : 0, 0xfff);
    return sync;
}

static struct sass_sync describe_arrive(struct sass_word word)
{
    struct sass_sync sync = {
        .kind = SYNC_MBARRIER_UPDATE,
        .may_be_remote = sass_get(word, ARRIVE_IS_REDUCTION),
        .drops = sass_get(word, ARRIVE_DROPS),
    };
    uint64_t mode = sass_get(word, ARRIVE_MODE);
    struct sass_amount source = in_source(word, 0, COUNT_MASK);
    if (mode == ONE_ARRIVAL_EXPECTING_BYTES || mode == ONE_ARRIVAL)
        sync.arrivals = constant(1);
    if (mode == SOME_ARRIVALS)
        sync.arrivals = source;
    if (mode == ONE_ARRIVAL_EXPECTING_BYTES || mode == EXPECT_BYTES)
        sync.expected_bytes = source;
    if (mode == COMPLETE_BYTES)
        sync.completed_bytes = source;
    return sync;
}

static struct sass_sync describe_mbarrier(const struct sass_insn *insn)
{
    struct sass_word word = insn->word;
    switch (sass_get(word, SASS_OPCODE)) {
    case OPCODE_MBARRIER_TEST:
        return (struct sass_sync){.kind = SYNC_MBARRIER_TEST, .parity = in_source(word, 31, 1)};
    case OPCODE_MBARRIER_ARRIVE:
        return describe_arrive(word);
    case OPCODE_MBARRIER_UPDATE:
        return (struct sass_sync){
            .kind = SYNC_MBARRIER_INIT,
            .negated_count = {insn->operands[insn->operand_count - 1].reg, 1, COUNT_MASK, 0},
        };
    default:
        return (struct sass_sync){.kind = SYNC_NONE};
    }
}

static struct sass_sync describe_copy_arrival(enum copy_arrival arrival)
{
    return (struct sass_sync){
        .kind = arrival == COPY_ARRIVAL_IN_SOFTWARE ? SYNC_UNKNOWN : SYNC_MBARRIER_UPDATE,
        .arrivals = constant(arrival == COPY_ARRIVAL_ARRIVES),
    };
}

static enum sass_sync_kind bulk_copy_kind(const struct sass_insn *insn)
{
    if (insn->operands[0].width > 2) /* Blackwell's .COUNTED */
        return SYNC_UNKNOWN;
    return sass_get(insn->word, BULK_TO_SHARED) ? SYNC_PLAIN_COPY : SYNC_NONE;
}

/* Whether a tensor load serves a pair of CTAs, so that the other's mbarrier may count its bytes. */
static bool loads_for_pair(const struct sass_insn *insn)
{
    return insn->arch->generation >= SM_100 && sass_bit(insn->word, BIT_TWO_CTAS);
}

struct sass_sync sass_describe_sync(const struct sass_insn *insn)
{
    switch (insn->op) {
    case OP_BAR:
        return describe_named_barrier(insn->word);
    case OP_UCGABAR_ARV:
        return (struct sass_sync){.kind = SYNC_CLUSTER_BARRIER, .arrives = true};
    case OP_UCGABAR_WAIT:
        return (struct sass_sync){.kind = SYNC_CLUSTER_BARRIER, .waits = true};
    case OP_SYNCS:
        return describe_mbarrier(insn);
    case OP_STAS:
    case OP_REDAS:
        return (struct sass_sync){.kind = SYNC_PLAIN_COPY};
    case OP_UBLKCP:
    case OP_UBLKRED:
        return (struct sass_sync){.kind = bulk_copy_kind(insn)};
    case OP_ARRIVES:
        return describe_copy_arrival(sass_copy_arrival(insn));
    case OP_ATOM:
    case OP_ATOMS:
        return (struct sass_sync){.kind = sass_atomic_arrives(insn) ? SYNC_UNKNOWN : SYNC_NONE};
    case OP_UTMALDG:
        return (struct sass_sync){.kind = loads_for_pair(insn) ? SYNC_UNKNOWN : SYNC_NONE};
    case OP_UTCBAR: /* arrives once the tensor cores are done */
    case OP_UGETNEXTWORKID:
        return (struct sass_sync){.kind = SYNC_UNKNOWN};
    default:
        return (struct sass_sync){.kind = SYNC_NONE};
    }
}

uint32_t sass_mbarrier_count(uint32_t negated_count)
{
    return -negated_count & COUNT_MASK;
}
