/* A probe overwrites only registers that are idle, and dead or saved; and it restores those. */
#include "base/util.h"
#include "rewrite/verify/walk.h"
#include "sass/encode.h"

static bool check_owned(const struct walk *walk, sass_reg reg, struct error *err)
{
    if (reg_is_general(reg) && reg >= walk->program.register_limit)
        return broken(err, walk->at, "a register is beyond the warp's allocation");
    return true;
}

static bool check_idle(const struct walk *walk, sass_reg reg, struct error *err)
{
    if (regset_has(&walk->untouchable, reg) || sass_hazards_waits(&walk->program, reg))
        return broken(err, walk->at, "the program has a borrowed register in flight");
    return true;
}

bool borrowing_check_reads(const struct walk *walk, const struct sass_insn *insn, struct error *err)
{
    REGSET_FOR_EACH (reg, &insn->uses) {
        if (!regset_has(&walk->named_nearby, reg) && !check_owned(walk, reg, err))
            return false;
        if (reg >= REG_P0 && sass_hazards_waits(&walk->program, reg))
            return broken(err, walk->at, "a predicate is read before it is ready");
    }
    return true;
}

static bool overwrite(struct walk *walk, sass_reg reg, struct error *err)
{
    bool in_prologue = walk->end == walk->code->first_copy;
    if (reg == walk->function->spill_base && !in_prologue)
        return broken(err, walk->at, "the stack pointer is written");
    if (walk_owns(walk, reg))
        return true;
    if (reg_is_uniform(reg) || reg_is_uniform_predicate(reg))
        return broken(err, walk->at, "a uniform register outside the warp's state is written");
    if (!check_owned(walk, reg, err) || !check_idle(walk, reg, err))
        return false;
    if (reg == walk->predicate_holder)
        return broken(err, walk->at, "a saved predicate is overwritten");

    if (reg == walk->address_holder)
        walk->address_holder = REG_RZ;
    if (reg == walk->cleared)
        walk->cleared = REG_RZ;
    regset_insert(&walk->written, reg);
    if (regset_has(walk->live, reg)) {
        if (!regset_has(&walk->saved, reg))
            return broken(err, walk->at, "a live register is overwritten without being saved");
        regset_insert(&walk->borrowed, reg);
    }
    return true;
}

bool borrowing_overwrite(struct walk *walk, const struct regset *regs, struct error *err)
{
    REGSET_FOR_EACH (reg, regs) {
        if (!overwrite(walk, reg, err))
            return false;
    }
    return true;
}

static bool note_transfer(struct walk *walk, const struct sass_insn *insn, struct error *err)
{
    if (!sass_always_runs(insn) || walk->at < walk->reach)
        return broken(err, walk->at, "a save or restore can be skipped");
    walk->last_transfer = walk->at;
    return true;
}

static bool save(struct walk *walk, sass_reg reg, struct error *err)
{
    if (regset_has(&walk->borrowed, reg))
        return broken(err, walk->at, "a register is saved after it was overwritten");
    regset_insert(&walk->saved, reg);
    return check_idle(walk, reg, err);
}

static void restore(struct walk *walk, sass_reg reg)
{
    regset_erase(&walk->borrowed, reg);
    regset_erase(&walk->saved, reg);
}

bool borrowing_check_stack_access(struct walk *walk, const struct sass_insn *insn,
                                  struct error *err)
{
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    sass_memory_operands(insn, memory);
    int64_t depth = -(int64_t)memory->offset;
    sass_reg base = walk->function->spill_base;
    bool is_on_stack = reg_is_uniform(base)
                           ? memory->base == REG_RZ && memory->uniform == base
                           : base != REG_RZ && memory->base == base && memory->uniform == REG_URZ;
    if (!is_on_stack || memory->size != PAIR_BYTES || depth <= 0 || depth % PAIR_BYTES ||
        depth > (int64_t)min_u64(walk->code->extra_stack, SCRATCH_STACK_BYTES))
        return broken(err, walk->at, "a spill lies outside the stack that was added");
    if (sass_hazards_waits(&walk->program, base))
        return broken(err, walk->at, "the stack pointer is read before it is ready");

    sass_reg *slot = &walk->slots[depth / PAIR_BYTES - 1];
    sass_reg pair = memory->data;
    if (*slot != (memory->stores ? REG_RZ : pair))
        return broken(err, walk->at, "a stack slot holds another register");
    *slot = memory->stores ? pair : REG_RZ;
    if (memory->stores)
        return note_transfer(walk, insn, err) && save(walk, pair, err) && save(walk, pair + 1, err);

    if (!note_transfer(walk, insn, err) || !borrowing_overwrite(walk, &insn->defs, err))
        return false;
    restore(walk, pair);
    restore(walk, pair + 1);
    return true;
}

bool borrowing_check_predicate_save(struct walk *walk, const struct sass_insn *insn,
                                    struct error *err)
{
    sass_reg predicate = regset_next(&insn->uses, REG_P0);
    if (predicate == REG_END)
        return broken(err, walk->at, "P2R saves nothing");
    if (!borrowing_overwrite(walk, &insn->defs, err))
        return false;
    walk->saved_predicate = predicate;
    walk->predicate_holder = regset_next(&insn->defs, REG_R0);
    return note_transfer(walk, insn, err) && save(walk, predicate, err);
}

bool borrowing_check_predicate_restore(struct walk *walk, const struct sass_insn *insn,
                                       struct error *err)
{
    sass_reg predicate = walk->saved_predicate;
    if (!are_alike(insn->word, encode_restore_predicate(predicate, walk->predicate_holder)))
        return broken(err, walk->at, "a predicate is restored wrongly");
    restore(walk, predicate);
    walk->saved_predicate = walk->predicate_holder = REG_PT;
    return note_transfer(walk, insn, err);
}

static struct sass_word next_rpc_step(const struct walk *walk)
{
    sass_reg pair = walk->rpc_carrier;
    sass_reg base = walk->function->spill_base;
    const struct sass_word steps[RPC_STAGES] = {
        [RPC_READ_LOW] = encode_rpc_restore(pair, 0),
        [RPC_READ_HIGH] = encode_rpc_restore(pair + 1, 1),
        [RPC_SPILL] = encode_spill(pair, base, SCRATCH_RPC_OFFSET),
        [RPC_RELOAD] = encode_reload(pair, base, SCRATCH_RPC_OFFSET),
        [RPC_WRITE_LOW] = encode_rpc_save(0, pair),
        [RPC_WRITE_HIGH] = encode_rpc_save(1, pair + 1),
    };
    return steps[walk->rpc_stage];
}

bool borrowing_concerns_rpc(const struct walk *walk, const struct sass_insn *insn)
{
    if (insn->op == OP_RPCMOV || walk->rpc_stage == RPC_READ_LOW)
        return insn->op == OP_RPCMOV;
    return walk->rpc_stage == RPC_RELOAD ? are_alike(insn->word, next_rpc_step(walk))
                                         : insn->op != OP_NOP;
}

bool borrowing_check_rpc(struct walk *walk, const struct sass_insn *insn, struct error *err)
{
    if (walk->rpc_stage == RPC_READ_LOW)
        walk->rpc_carrier = insn->operands[0].reg;
    if (!walk->holds_rpc || !reg_is_general(walk->rpc_carrier) ||
        !are_alike(insn->word, next_rpc_step(walk)) ||
        walk->code->extra_stack < SCRATCH_STACK_BYTES)
        return broken(err, walk->at, "a value in RPC is saved or restored wrongly");
    walk->rpc_stage = (walk->rpc_stage + 1) % RPC_STAGES;
    return note_transfer(walk, insn, err) && borrowing_overwrite(walk, &insn->defs, err);
}
