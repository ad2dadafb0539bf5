/* A probe's branches, calls and return addresses. */
#include "base/util.h"
#include "rewrite/verify/walk.h"
#include "sass/encode.h"

#include <stdlib.h>
#include <string.h>

static bool is_landing_place(const struct walk *walk, uint32_t target)
{
    for (unsigned i = 0; i < min_u64(walk->target_count, MAX_TARGETS); i++) {
        if (walk->targets[i] == target)
            return target > walk->last_transfer;
    }
    return false;
}

static int compare_routine(const void *first, const void *routine)
{
    return compare_u64(*(const uint32_t *)first, ((const struct routine *)routine)->first);
}

static bool check_call(struct walk *walk, uint32_t target, struct error *err)
{
    size_t count = walk->routines->summaries.count;
    const struct routine *routine = count ? bsearch(&target, walk->routines->summaries.items, count,
                                                    sizeof *routine, compare_routine)
                                          : NULL;
    if (!routine || walk->first >= walk->code->first_routine)
        return broken(err, walk->at, "a probe's branch leads out of the probe");
    if (walk->address_holder != routine->link || walk->return_address % SASS_WORD_BYTES ||
        !is_landing_place(walk, walk->return_address / SASS_WORD_BYTES))
        return broken(err, walk->at, "a routine would not return to the probe");
    return borrowing_overwrite(walk, &routine->written, err);
}

static bool check_detour(struct walk *walk, uint32_t target, struct error *err)
{
    if (regset_next(&walk->saved, 0) != REG_END)
        return broken(err, walk->at, "a detour is taken with a register borrowed");
    struct sass_word back = encode_branch();
    sass_set(&back, SASS_STALL, SASS_BRANCH_STALL);
    for (uint32_t end = target; end < walk->code->first_routine; end++) {
        sass_set_offset(walk->function->arch, &back, ((int64_t)walk->at - end) * SASS_WORD_BYTES);
        if (memcmp(&back, &walk->code->words[end], sizeof back) == 0) {
            walk->detour_first = target;
            walk->detour_end = end;
            return true;
        }
    }
    return broken(err, walk->at, "a detour does not lead back");
}

/* A detour may end early, where it could end anyway. */
static bool ends_detour(const struct walk *walk, uint32_t target)
{
    return walk->first >= walk->code->first_detour && walk->first < walk->code->first_routine &&
           target == walk->end && regset_next(&walk->saved, 0) == REG_END &&
           regset_next(&walk->borrowed, 0) == REG_END && walk->rpc_stage == RPC_READ_LOW;
}

bool flow_check_branch(struct walk *walk, const struct sass_insn *insn, struct error *err)
{
    if (!walk_is_quiet(walk) || sass_get(insn->word, SASS_STALL) < SASS_BRANCH_STALL)
        return broken(err, walk->at, "a branch is taken with work in flight");
    if (walk->holds_rpc && walk->rpc_stage != RPC_RELOAD)
        return broken(err, walk->at, "a branch may overwrite a value in RPC");
    if (insn->op == OP_RET) {
        bool ends_routine = walk->first >= walk->code->first_routine && sass_always_runs(insn);
        sass_reg pair = regset_next(&insn->uses, REG_R0);
        bool has_address = pair == walk->address_holder && pair + 1 == walk->cleared;
        if (!ends_routine || !has_address || sass_offset_address(insn, walk->at) != 0)
            return broken(err, walk->at, "a return leads to the wrong place");
        walk->end = walk->at + 1;
        return true;
    }

    if (insn->offset % SASS_WORD_BYTES)
        return broken(err, walk->at, "a branch leads into the middle of an instruction");
    uint32_t target = sass_target(insn, walk->at);
    if (target != 0 && target == walk->code->plain_copy && walk->end == walk->code->first_copy)
        return true;
    if (ends_detour(walk, target))
        return true;
    if (target > walk->at && target <= walk->end && walk->first < walk->code->first_routine) {
        if (walk->reach > walk->at && walk->reach != target)
            return broken(err, walk->at, "a probe's forward branches lead to different places");
        walk->reach = target;
        return true;
    }
    if (walk->first < walk->code->first_detour && target >= walk->code->first_detour &&
        target < walk->code->first_routine)
        return check_detour(walk, target, err);
    if (!is_landing_place(walk, target))
        return check_call(walk, target, err);
    return (insn->guard.reg == walk->voted && walk->voted != REG_PT) ||
           broken(err, walk->at, "lanes may leave a probe's loop at different times");
}

/* A dispatched call replaces the program's own, so everything must be restored by then. */
bool flow_check_dispatch(const struct walk *walk, const struct sass_insn *insn, struct error *err)
{
    if (!walk->before_pointer_call || insn->flow != FLOW_CALL_ABSOLUTE)
        return broken(err, walk->at, "a call stands where the program has none");
    if (!walk_is_quiet(walk) || regset_next(&walk->borrowed, 0) != REG_END)
        return broken(err, walk->at, "a call is made before the probe has ended");
    return true;
}

/* Follows a return address from the probe that makes it to the routine's RET. */
bool flow_check_move(struct walk *walk, const struct sass_insn *insn, struct error *err)
{
    const struct sass_operand *from = &insn->operands[1];
    sass_reg to = insn->operands[0].reg;
    if (!borrowing_overwrite(walk, &insn->defs, err))
        return false;
    if (!sass_always_runs(insn))
        return true;

    if (walk->first < walk->code->first_routine) {
        walk->address_holder = from->kind == OPERAND_IMMEDIATE ? to : REG_RZ;
        walk->return_address = (uint32_t)from->value;
    } else if (from->kind == OPERAND_REGISTER && from->reg == REG_RZ) {
        walk->cleared = to;
    } else if (from->kind == OPERAND_REGISTER && !regset_has(&walk->written, from->reg)) {
        walk->address_holder = to;
        walk->link = from->reg;
    }
    return true;
}

/* A probe may leave a live register changed only to give a moved LEPC its original result. */
bool flow_check_correction(struct walk *walk, const struct sass_insn *insn, struct error *err)
{
    const struct sass_insn *lepc = walk->misplaced;
    struct sass_word wanted = encode_add_to_pair(lepc->operands[0].reg, walk->address_holder);
    wanted = encode_guarded(wanted, lepc->guard);
    if (!are_alike(insn->word, wanted) || (int32_t)walk->return_address != walk->correction ||
        walk->at < walk->reach)
        return broken(err, walk->at, "a moved LEPC is corrected wrongly");
    walk->misplaced = NULL;
    return true;
}
