#include "compare/ranks/waits.h"

#include "code/decoded.h"
#include "sass/atomic.h"
#include "sass/ordering.h"

#include <stdlib.h>

enum {
    LONGEST_WAIT = 32, /* instructions */
};

static bool tries_a_lock(const struct sass_insn *insn)
{
    sass_reg compared;
    enum sass_atomic atomic = sass_describe_atomic(insn, &compared);
    return atomic == ATOMIC_COMPARE_AND_SWAP || atomic == ATOMIC_EXCHANGE;
}

static bool only_loads(const struct sass_insn *insn)
{
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    return sass_memory_operands(insn, memory) > 0 && !memory[0].stores;
}

static bool polls(const struct sass_insn *insn)
{
    if (sass_role(insn) == ROLE_ACCESS)
        return only_loads(insn) ? sass_scope(insn) != SCOPE_WEAK : tries_a_lock(insn);
    return sass_role(insn) == ROLE_MBARRIER_TEST || insn->op == OP_NANOSLEEP;
}

/* Whether other threads can tell that it ran. */
static bool does_work(const struct sass_insn *insn)
{
    switch (sass_role(insn)) {
    case ROLE_NONE:
        return insn->op == OP_UNKNOWN || (insn->flow != FLOW_NEXT && insn->flow != FLOW_BRANCH);
    case ROLE_ACCESS:
        return !only_loads(insn) && !tries_a_lock(insn);
    case ROLE_MBARRIER_TEST:
    case ROLE_WARP_SYNC:
    case ROLE_FENCE:
    case ROLE_EXIT:
        return false;
    default:
        return true;
    }
}

/* A volatile load of shared memory looks like any other. But if no pass hands a value to the next,
   only another thread can end the loop. */
static bool is_wait(struct decoded *code, uint32_t head, uint32_t latch)
{
    bool has_poll = false;
    struct regset written = {0};
    struct regset inherited = {0};
    for (uint32_t id = head; id <= latch; id++) {
        const struct sass_insn *insn = decoded_at(code, id);
        if (does_work(insn))
            return false;
        has_poll |= polls(insn);
        struct regset read = insn->uses;
        regset_remove(&read, &written);
        regset_add(&inherited, &read);
        regset_add(&written, &insn->defs);
    }
    return has_poll || !regset_overlaps(&inherited, &written);
}

/* Only a thread whose first try failed runs what a compiler puts between that and the loop. */
static uint32_t start_of_retries(struct decoded *code, uint32_t head)
{
    for (uint32_t id = head; id > 0 && head - id < LONGEST_WAIT; id--) {
        const struct sass_insn *insn = decoded_at(code, id - 1);
        if (does_work(insn) || polls(insn))
            break;
        if (insn->flow != FLOW_NEXT)
            return id;
    }
    return head;
}

bool *find_uninformative(const struct trace_kernel *kernel)
{
    bool *flags = calloc(kernel->instruction_count + 1, sizeof *flags);
    struct decoded code;
    decoded_init(&code, kernel);
    for (uint32_t latch = 0; flags && latch < kernel->instruction_count; latch++) {
        const struct sass_insn *insn = decoded_at(&code, latch);
        if (insn->flow != FLOW_BRANCH)
            continue;
        flags[latch] = true;
        int64_t length = -insn->offset / INSTRUCTION_BYTES;
        if (length <= 0 || length > LONGEST_WAIT || length > latch + 1)
            continue;
        uint32_t head = latch + 1 - (uint32_t)length;
        if (!is_wait(&code, head, latch))
            continue;
        for (uint32_t id = start_of_retries(&code, head); id < latch; id++)
            flags[id] = true;
    }
    decoded_free(&code);
    return flags;
}
