#include "code/waits.h"

#include "sass/encode.h"
#include "sass/structure.h"
#include "sass/sync.h"
#include "sass/waiting.h"

#include <stdlib.h>

struct search {
    struct waits *waits;
    const struct function *function;
};

#define FOR_EACH_IN_LOOP(index, cfg, loop)                                                         \
    for (uint32_t b_ = 0; b_ < (loop)->block_count; b_++)                                          \
        for (uint32_t index = (cfg)->blocks[(loop)->blocks[b_]].first;                             \
             (index) < (cfg)->blocks[(loop)->blocks[b_]].end; (index)++)

static bool is_poll(const struct sass_insn *insn, struct sass_memory *memory)
{
    return sass_memory_operands(insn, memory) == 1 && memory->space != SPACE_LOCAL;
}

/* An mbarrier is the likeliest thing for a loop to wait on, then a lock, and then what it reads
   first: a flag that lets it give up is usually read last. */
static bool is_likelier(const struct function *function, uint32_t one, uint32_t other)
{
    unsigned telling = LOOP_TRIES | LOOP_BLOCKS_ON_MBARRIER;
    unsigned a = loop_traits_of(&function->insns[one]) & telling;
    unsigned b = loop_traits_of(&function->insns[other]) & telling;
    return a != b ? a > b : one < other;
}

static void list_polls(const struct function *function, const struct sass_loop *loop,
                       struct wait *wait)
{
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    FOR_EACH_IN_LOOP (i, &function->cfg, loop) {
        if (is_poll(&function->insns[i], memory) &&
            (wait->poll_count == 0 || is_likelier(function, i, wait->subject))) {
            wait->polls[0] = wait->subject = i;
            wait->poll_count = 1;
        }
    }
    FOR_EACH_IN_LOOP (i, &function->cfg, loop) {
        if (i == wait->subject || !is_poll(&function->insns[i], memory) ||
            (memory->space != SPACE_GLOBAL && memory->space != SPACE_GENERIC))
            continue;
        wait->has_more_polls = wait->poll_count == WAIT_MAX_POLLS;
        if (!wait->has_more_polls)
            wait->polls[wait->poll_count++] = i;
    }
}

static bool reads_time(const struct sass_insn *insn)
{
    bool reads = false;
    for (const struct sass_operand *each = insn->operands;
         each < insn->operands + insn->operand_count; each++)
        reads |= each->kind == OPERAND_OTHER && each->other == OTHER_SPECIAL_REGISTER &&
                 each->value >= SPECIAL_CLOCK && each->value <= SPECIAL_TIMER_HIGH;
    return reads;
}

/* Whether the instruction's operands are computed from those that a pass starts with. */
static bool depends_on(const struct function *function, const struct sass_loop *loop,
                       uint32_t index, struct regset given)
{
    FOR_EACH_IN_LOOP (i, &function->cfg, loop) {
        const struct sass_insn *insn = &function->insns[i];
        struct regset operands = insn->uses;
        regset_erase(&operands, insn->guard.reg);
        bool depends = regset_overlaps(&operands, &given);
        if (i == index)
            return depends;
        if (depends)
            regset_add(&given, &insn->defs);
    }
    return false;
}

/* A loop that hands values from pass to pass waits only if it polls, reads little, and always in
   the same way. One that sums up an array with strong loads does not, nor one that retries an
   update. */
static bool describe_wait(const struct function *function, const struct sass_loop *loop,
                          struct wait *wait)
{
    unsigned traits = 0;
    struct regset carried = {0};
    FOR_EACH_IN_LOOP (i, &function->cfg, loop) {
        traits |= loop_traits_of(&function->insns[i]);
        regset_add(&carried, &function->insns[i].defs);
        wait->may_give_up |= reads_time(&function->insns[i]);
    }
    if (traits & (LOOP_WORKS | LOOP_CALLS))
        return false;
    struct regset dead = carried;
    regset_remove(&dead, &function->live[wait->start]);
    regset_remove(&carried, &dead);
    wait->may_give_up |= regset_next(&carried, 0) != REG_END;
    list_polls(function, loop, wait);
    return !wait->may_give_up ||
           (traits & LOOP_POLLS && !wait->has_more_polls &&
            (wait->poll_count == 0 || !depends_on(function, loop, wait->subject, carried)));
}

static void add_loop(void *state, const struct sass_loop *loop)
{
    struct search *search = state;
    const struct function *function = search->function;
    struct waits *waits = search->waits;
    uint32_t start = function->cfg.blocks[loop->blocks[0]].first;
    struct wait wait = {start, .subject = start};
    if (!describe_wait(function, loop, &wait)) {
        waits->has_working_loop = true;
        return;
    }
    /* A loop within a waiting one is part of that wait. */
    if (waits->steps[start].wait || !array_push(&waits->list, wait))
        return;
    waits->can_hang = true;
    FOR_EACH_IN_LOOP (i, &function->cfg, loop)
        waits->steps[i].wait = (uint32_t)waits->list.count;
}

static bool is_constant(struct sass_amount amount)
{
    return amount.mask == 0 || reg_is_constant(amount.reg);
}

static void add_barriers(struct waits *waits, const struct function *function)
{
    struct sass_sync first = {0};
    for (uint32_t i = 0; i < function->count; i++) {
        struct sass_sync sync = sass_describe_sync(&function->insns[i]);
        if ((sync.kind != SYNC_NAMED_BARRIER && sync.kind != SYNC_CLUSTER_BARRIER) || !sync.waits)
            continue;
        if (first.kind == SYNC_NONE)
            first = sync;
        waits->can_hang |= sync.kind != first.kind || !is_constant(sync.barrier) ||
                           sync.barrier.constant != first.barrier.constant ||
                           !is_constant(sync.threads) || sync.threads.constant != 0;
        if (array_push(&waits->list, ((struct wait){i, .subject = i})))
            waits->steps[i].wait = (uint32_t)waits->list.count;
    }
}

static void find_ends(struct waits *waits, const struct sass_cfg *cfg)
{
    struct wait_step *steps = waits->steps;
    for (const struct sass_block *block = cfg->blocks; block < cfg->blocks + cfg->block_count;
         block++) {
        for (uint32_t i = block->first + 1; i < block->end; i++)
            steps[i].ends_wait = steps[i - 1].wait && !steps[i].wait;
        for (uint32_t i = 0; block->first < block->end && i < block->successor_count; i++) {
            const struct sass_block *next =
                &cfg->blocks[cfg->successors[block->first_successor + i]];
            if (next->first < next->end && steps[block->end - 1].wait && !steps[next->first].wait)
                steps[next->first].ends_wait = true;
        }
    }
}

bool waits_find(struct waits *waits, const struct function *function, struct error *err)
{
    *waits = (struct waits){.steps = calloc(function->count, sizeof *waits->steps)};
    struct search search = {waits, function};
    if (!waits->steps || !sass_visit_loops(&function->cfg, add_loop, &search))
        return fail_memory(err);
    add_barriers(waits, function);
    find_ends(waits, &function->cfg);
    return !waits->list.failed || fail_memory(err);
}

void waits_free(struct waits *waits)
{
    array_free(&waits->list);
    free(waits->steps);
}
