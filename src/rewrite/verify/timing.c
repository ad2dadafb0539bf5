/* Stalls and scoreboards: nothing is used before it is ready. */
#include "base/util.h"
#include "rewrite/verify/walk.h"

enum {
    MAX_KEEP_ISSUING_STALL = 11,
};

bool timing_apply_waits(struct walk *walk, const struct sass_insn *insn, struct error *err)
{
    unsigned waits = (unsigned)sass_get(insn->word, SASS_WAIT_MASK);
    if (waits && walk->cycle < walk->scoreboard_set_at + SASS_SCOREBOARD_DELAY)
        return broken(err, walk->at, "a wait comes too soon after a scoreboard is set");
    walk->own_scoreboards &= ~waits;
    for (; waits; waits &= waits - 1) {
        int i = __builtin_ctz(waits);
        walk->program.scoreboarded[i] = (struct regset){0};
        walk->being_read[i] = walk->being_written[i] = (struct regset){0};
    }
    return true;
}

bool timing_check(const struct walk *walk, const struct sass_insn *insn, struct error *err)
{
    if (insn->op != OP_NOP && walk->cycle < walk->program.settle_cycles)
        return broken(err, walk->at, "the program's last results are not ready");
    for (unsigned i = 0; i < walk->timed_count; i++) {
        const struct timed *timed = &walk->timed[i];
        if (regset_has(&insn->defs, timed->reg) ||
            (timed->is_write && regset_has(&insn->uses, timed->reg)))
            return broken(err, walk->at, "the stall before it is too short");
    }
    for (unsigned rest = walk->own_scoreboards; rest; rest &= rest - 1) {
        int i = __builtin_ctz(rest);
        if (regset_overlaps(&insn->uses, &walk->being_written[i]) ||
            regset_overlaps(&insn->defs, &walk->being_written[i]) ||
            regset_overlaps(&insn->defs, &walk->being_read[i]))
            return broken(err, walk->at, "it does not wait for a scoreboard");
    }
    return true;
}

static bool start_async(struct walk *walk, const struct sass_insn *insn, struct error *err)
{
    bool writes = regset_next(&insn->defs, 0) < REG_END;
    if (!writes && regset_next(&insn->uses, 0) == REG_END)
        return true;
    uint64_t i = sass_get(insn->word, writes ? SASS_WRITE_SCOREBOARD : SASS_READ_SCOREBOARD);
    if (i >= SASS_SCOREBOARDS)
        return broken(err, walk->at, "it sets no scoreboard");
    regset_add(&walk->being_read[i], &insn->uses);
    regset_add(&walk->being_written[i], &insn->defs);
    walk->own_scoreboards |= 1U << i;
    walk->scoreboard_set_at = walk->cycle;
    return true;
}

static bool start_timed(struct walk *walk, const struct regset *regs, bool is_write,
                        unsigned cycles, struct error *err)
{
    REGSET_FOR_EACH (reg, regs) {
        if (walk->timed_count == MAX_TIMED)
            return broken(err, walk->at, "too much is in flight");
        walk->timed[walk->timed_count++] = (struct timed){reg, is_write, walk->cycle + cycles};
    }
    return true;
}

bool timing_issue(struct walk *walk, const struct sass_insn *insn, struct error *err)
{
    uint64_t stall = sass_get(insn->word, SASS_STALL);
    if (sass_get(insn->word, SASS_KEEP_ISSUING) && (stall == 0 || stall > MAX_KEEP_ISSUING_STALL))
        return broken(err, walk->at, "its stall count is not legal");
    bool is_async = insn->flags & INSN_ASYNC;
    if (is_async && !start_async(walk, insn, err))
        return false;
    bool is_timed = !is_async || insn->latency > 0;
    if (is_timed && (!start_timed(walk, &insn->uses, false, SASS_READ_CYCLES, err) ||
                     !start_timed(walk, &insn->defs, true, insn->latency, err)))
        return false;

    if (insn->op != OP_NOP)
        walk->voted = insn->op == OP_VOTE ? regset_next(&insn->defs, REG_P0) : REG_PT;
    walk->cycle += (uint32_t)max_u64(stall, 1);
    unsigned kept = 0;
    for (unsigned i = 0; i < walk->timed_count; i++) {
        if (walk->timed[i].until > walk->cycle)
            walk->timed[kept++] = walk->timed[i];
    }
    walk->timed_count = kept;
    return true;
}
