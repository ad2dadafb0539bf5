#include "sass/sync.h"

#include "sass/mbarrier_opcodes.h"

#define SOURCE_REGISTER SASS_FIELD(32, 8)
#define SOURCE_UNIFORM SASS_FIELD(32, 6)
#define BARRIER_THREADS SASS_FIELD(42, 12)
#define BARRIER_NUMBER SASS_FIELD(54, 4)
#define BARRIER_ONLY_ARRIVES SASS_FIELD(77, 1)
#define ARRIVE_IS_REDUCTION SASS_FIELD(74, 1)
#define ARRIVE_DROPS SASS_FIELD(75, 1)
#define ARRIVE_MODE SASS_FIELD(84, 3)
#define COPIES_COUNT_AS_ARRIVAL SASS_FIELD(70, 1)
#define BULK_TO_SHARED SASS_FIELD(73, 1)
#define ATOMIC_OPERATION SASS_FIELD(87, 4)

enum {
    OPCODE_BAR_THREADS_IN_REGISTER = 0x91d,
    OPCODE_BAR_NUMBER_IN_REGISTER = 0x51d,
    OPCODE_BAR_BOTH_IN_REGISTER = 0x31d,
    COUNT_MASK = 0xfffff,
};

enum arrive_mode {
    ONE_ARRIVAL_EXPECTING_BYTES,
    ONE_ARRIVAL,
    EXPECT_COPIES, /* cp.async's own count, which its ARRIVES takes back */
    EXPECT_BYTES,
    COMPLETE_BYTES,
    SOME_ARRIVALS,
};

enum atomic_operation {
    OPERATION_ADD = 0,
    OPERATION_OR = 6,
    OPERATION_XOR = 7,
    OPERATION_EXCHANGE = 8,
};

static struct sass_amount constant(uint64_t value)
{
    return (struct sass_amount){.constant = (uint32_t)value};
}

static struct sass_amount in_source(struct sass_word word, uint8_t shift, uint32_t mask)
{
    return (struct sass_amount){(sass_reg)sass_get(word, SOURCE_REGISTER), shift, mask, 0};
}

static struct sass_amount in_uniform(uint64_t number, uint8_t shift, uint32_t mask)
{
    return (struct sass_amount){(sass_reg)(REG_UR0 + number), shift, mask, 0};
}

static struct sass_sync describe_named_barrier(struct sass_word word)
{
    struct sass_sync sync = {
        .kind = SYNC_NAMED_BARRIER,
        .arrives = true,
        .waits = !sass_get(word, BARRIER_ONLY_ARRIVES),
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

static struct sass_sync describe_mbarrier(struct sass_word word)
{
    switch (sass_get(word, SASS_OPCODE)) {
    case OPCODE_MBARRIER_TEST:
        return (struct sass_sync){.kind = SYNC_MBARRIER_TEST, .parity = in_source(word, 31, 1)};
    case OPCODE_MBARRIER_ARRIVE:
        return describe_arrive(word);
    case OPCODE_MBARRIER_UPDATE:
        return (struct sass_sync){
            .kind = SYNC_MBARRIER_INIT,
            .negated_count = in_uniform(sass_get(word, SOURCE_UNIFORM), 1, COUNT_MASK),
        };
    default:
        return (struct sass_sync){.kind = SYNC_NONE};
    }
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
        return describe_mbarrier(insn->word);
    case OP_STAS:
    case OP_REDAS:
        return (struct sass_sync){.kind = SYNC_PLAIN_COPY};
    case OP_UBLKCP:
    case OP_UBLKRED:
        return (struct sass_sync){.kind = sass_get(insn->word, BULK_TO_SHARED) ? SYNC_PLAIN_COPY
                                                                               : SYNC_NONE};
    case OP_ARRIVES:
        return (struct sass_sync){
            .kind = SYNC_MBARRIER_UPDATE,
            .arrivals = constant(sass_get(insn->word, COPIES_COUNT_AS_ARRIVAL)),
        };
    default:
        return (struct sass_sync){.kind = SYNC_NONE};
    }
}

uint32_t sass_mbarrier_count(uint32_t negated_count)
{
    return -negated_count & COUNT_MASK;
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
    if (sources != 1)
        return sources == 2 ? ATOMIC_COMPARE_AND_SWAP : ATOMIC_OTHER;
    uint64_t operation = sass_get(insn->word, ATOMIC_OPERATION);
    if (operation == OPERATION_ADD || operation == OPERATION_OR || operation == OPERATION_XOR)
        return ATOMIC_NEUTRAL_AT_ZERO;
    return operation == OPERATION_EXCHANGE && insn->op != OP_REDG ? ATOMIC_EXCHANGE : ATOMIC_OTHER;
}
