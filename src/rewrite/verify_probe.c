/* Steps through a probe, following what it borrows and what is in flight. Its branches all stay
   between its last save and its first restore, with nothing in flight, so one pass covers every
   path. */
#include "rewrite/verify_probe.h"

#include "base/util.h"
#include "rewrite/delay_plan.h"
#include "rewrite/probe_count.h"
#include "rewrite/probe_dispatch.h"
#include "sass/arithmetic.h"

#include <stdlib.h>

enum {
    PAIR_BYTES = 8,
    STACK_SLOTS = SCRATCH_STACK_BYTES / PAIR_BYTES,
    MAX_KEEP_ISSUING_STALL = 11,
    MAX_TARGETS = 16,
    MAX_TIMED = 32,
};

struct routine {
    uint32_t first;
    sass_reg link; /* where it expects its return address */
    struct regset written;
};

/* A register that a fixed-latency instruction of the probe has yet to finish with. */
struct timed {
    sass_reg reg;
    bool is_write;
    uint32_t until;
};

struct walk {
    const struct function *function;
    const struct relocated *code;
    const struct routines *routines;
    uint32_t first;
    uint32_t end;
    uint32_t at;
    const struct regset *live;
    struct sass_hazards program; /* what the program has in flight */
    struct regset untouchable;
    struct regset named_nearby; /* by the instructions beside the probe, so the warp owns them */
    bool before_pointer_call;

    uint32_t cycle;
    struct timed timed[MAX_TIMED];
    unsigned timed_count;
    struct regset being_read[SASS_SCOREBOARDS];
    struct regset being_written[SASS_SCOREBOARDS];
    unsigned own_scoreboards;
    uint32_t scoreboard_set_at;

    struct regset written;  /* all that the probe has overwritten */
    struct regset borrowed; /* the live ones among those, until they are restored */
    struct regset saved;
    sass_reg slots[STACK_SLOTS]; /* the pair in each, or RZ */
    sass_reg saved_predicate;
    sass_reg predicate_holder;
    uint32_t last_transfer;  /* the latest save or restore */
    uint32_t reach;          /* the farthest that a forward branch leads */
    uint32_t return_address; /* in a probe: the latest number that was moved to a register */
    sass_reg link; /* in a routine: the latest of its caller's registers that was copied */
    sass_reg address_holder; /* where either one is now, or RZ */
    sass_reg cleared;        /* the latest copy of RZ, while it lasts */
    sass_reg voted;          /* a predicate that has just been made alike in all lanes, or PT */
    uint32_t targets[MAX_TARGETS]; /* where branches may land: nothing is in flight there */
    unsigned target_count;
};

static bool may_appear_in_probe(enum sass_op op)
{
    switch (op) {
    case OP_NOP:
    case OP_MOV:
    case OP_IADD3:
    case OP_IMAD:
    case OP_SHF:
    case OP_LOP3:
    case OP_ISETP:
    case OP_PLOP3:
    case OP_VOTE:
    case OP_ELECT:
    case OP_P2R:
    case OP_R2P:
    case OP_R2UR:
    case OP_UIADD3:
    case OP_S2R:
    case OP_CS2R:
    case OP_LDC:
    case OP_ULDC:
    case OP_STL:
    case OP_LDL:
    case OP_LDG:
    case OP_STG:
    case OP_ATOMG:
    case OP_REDG:
    case OP_VOTEU:
    case OP_UPOPC:
    case OP_MEMBAR:
    case OP_ERRBAR:
    case OP_CGAERRBAR:
    case OP_BRA:
    case OP_RET:
    case OP_CALL:
        return true;
    default:
        return false;
    }
}

/* A copy of one of the program's instructions that changes nothing but its destination. */
static bool is_arithmetic(const struct sass_insn *insn)
{
    struct float_result results[FLOAT_MAX_RESULTS];
    return sass_float_results(insn, results) > 0;
}

static bool is_state(const struct walk *walk, sass_reg reg)
{
    const struct relocated *code = walk->code;
    return (reg >= code->state && reg < code->state + STATE_REGISTERS) ||
           regset_has(&code->own_uniforms, reg);
}

static bool is_quiet(const struct walk *walk)
{
    return walk->timed_count == 0 && walk->own_scoreboards == 0;
}

static bool apply_waits(struct walk *walk, const struct sass_insn *insn, struct error *err)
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

static bool check_timing(const struct walk *walk, const struct sass_insn *insn, struct error *err)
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

static bool check_reads(const struct walk *walk, const struct sass_insn *insn, struct error *err)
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
    if (is_state(walk, reg) || delay_plan_counts_in(walk->function->delays, reg))
        return true;
    if (reg_is_uniform(reg) || reg_is_uniform_predicate(reg))
        return broken(err, walk->at, "a uniform register outside the warp's state is written");
    if (reg == REG_STACK_POINTER && walk->function->has_stack && !in_prologue)
        return broken(err, walk->at, "the stack pointer is written");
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

static bool overwrite_all(struct walk *walk, const struct regset *regs, struct error *err)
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

static bool check_stack_access(struct walk *walk, const struct sass_insn *insn, struct error *err)
{
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    sass_memory_operands(insn, memory);
    int64_t depth = -(int64_t)memory->offset;
    if (!walk->function->has_stack || memory->base != REG_STACK_POINTER ||
        memory->uniform != REG_URZ || memory->size != PAIR_BYTES || depth <= 0 ||
        depth % PAIR_BYTES ||
        depth > (int64_t)min_u64(walk->code->extra_stack, SCRATCH_STACK_BYTES))
        return broken(err, walk->at, "a spill lies outside the stack that was added");
    if (sass_hazards_waits(&walk->program, REG_STACK_POINTER))
        return broken(err, walk->at, "the stack pointer is read before it is ready");

    sass_reg *slot = &walk->slots[depth / PAIR_BYTES - 1];
    sass_reg pair = memory->data;
    if (*slot != (memory->stores ? REG_RZ : pair))
        return broken(err, walk->at, "a stack slot holds another register");
    *slot = memory->stores ? pair : REG_RZ;
    if (memory->stores)
        return note_transfer(walk, insn, err) && save(walk, pair, err) && save(walk, pair + 1, err);

    if (!note_transfer(walk, insn, err) || !overwrite_all(walk, &insn->defs, err))
        return false;
    restore(walk, pair);
    restore(walk, pair + 1);
    return true;
}

static bool check_predicate_save(struct walk *walk, const struct sass_insn *insn, struct error *err)
{
    sass_reg predicate = regset_next(&insn->uses, REG_P0);
    if (predicate == REG_END)
        return broken(err, walk->at, "P2R saves nothing");
    if (!overwrite_all(walk, &insn->defs, err))
        return false;
    walk->saved_predicate = predicate;
    walk->predicate_holder = regset_next(&insn->defs, REG_R0);
    return note_transfer(walk, insn, err) && save(walk, predicate, err);
}

static bool check_predicate_restore(struct walk *walk, const struct sass_insn *insn,
                                    struct error *err)
{
    sass_reg predicate = regset_next(&insn->defs, REG_P0);
    if (predicate != walk->saved_predicate || regset_next(&insn->defs, predicate + 1U) != REG_END ||
        regset_next(&insn->uses, REG_R0) != walk->predicate_holder)
        return broken(err, walk->at, "a predicate is restored from the wrong place");
    restore(walk, predicate);
    walk->saved_predicate = walk->predicate_holder = REG_PT;
    return note_transfer(walk, insn, err);
}

/* The program's memory is reached only through the program's registers. A probe reads it only for
   a TMA descriptor, through a uniform pair. */
static bool check_global_access(const struct walk *walk, const struct sass_insn *insn,
                                struct error *err)
{
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    sass_memory_operands(insn, memory);
    bool own_base =
        memory->base == REG_RZ ? !memory->base_is_pair : regset_has(&walk->written, memory->base);
    bool known_uniform = memory->uniform == walk->code->state + STATE_CURSOR ||
                         (insn->op == OP_LDG && memory->uniform != REG_URZ);
    bool own_high =
        memory->base_is_pair ? regset_has(&walk->written, memory->base + 1) : known_uniform;
    if (!own_base || !own_high)
        return broken(err, walk->at, "it uses an address that is not the channel's");
    return true;
}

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
    uint32_t wanted = *(const uint32_t *)first;
    uint32_t found = ((const struct routine *)routine)->first;
    return (wanted > found) - (wanted < found);
}

static bool check_call(struct walk *walk, uint32_t target, struct error *err)
{
    const struct buffer *summaries = &walk->routines->summaries;
    size_t count = summaries->size / sizeof(struct routine);
    const struct routine *routine =
        count ? bsearch(&target, summaries->data, count, sizeof *routine, compare_routine) : NULL;
    if (!routine || walk->first >= walk->code->first_routine)
        return broken(err, walk->at, "a probe's branch leads out of the probe");
    if (walk->address_holder != routine->link || walk->return_address % SASS_WORD_BYTES ||
        !is_landing_place(walk, walk->return_address / SASS_WORD_BYTES))
        return broken(err, walk->at, "a routine would not return to the probe");
    return overwrite_all(walk, &routine->written, err);
}

static bool check_branch(struct walk *walk, const struct sass_insn *insn, struct error *err)
{
    if (!is_quiet(walk) || sass_get(insn->word, SASS_STALL) < SASS_BRANCH_STALL)
        return broken(err, walk->at, "a branch is taken with work in flight");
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
    if (target > walk->at && target <= walk->end && walk->first < walk->code->first_routine) {
        if (walk->reach > walk->at && walk->reach != target)
            return broken(err, walk->at, "a probe's forward branches lead to different places");
        walk->reach = target;
        return true;
    }
    if (!is_landing_place(walk, target))
        return check_call(walk, target, err);
    return (insn->guard.reg == walk->voted && walk->voted != REG_PT) ||
           broken(err, walk->at, "lanes may leave a probe's loop at different times");
}

/* It stands in for the program's own call, so all must be as that would find it. */
static bool check_dispatch(const struct walk *walk, const struct sass_insn *insn, struct error *err)
{
    if (!walk->before_pointer_call || insn->flow != FLOW_CALL_ABSOLUTE)
        return broken(err, walk->at, "a call stands where the program has none");
    if (!is_quiet(walk) || regset_next(&walk->borrowed, 0) != REG_END)
        return broken(err, walk->at, "a call is made before the probe has ended");
    return true;
}

/* Follows a return address from the probe that makes it to the routine's RET. */
static bool check_move(struct walk *walk, const struct sass_insn *insn, struct error *err)
{
    const struct sass_operand *from = &insn->operands[1];
    sass_reg to = insn->operands[0].reg;
    if (!overwrite_all(walk, &insn->defs, err))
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

static bool check_effects(struct walk *walk, const struct sass_insn *insn, struct error *err)
{
    switch (insn->op) {
    case OP_STL:
    case OP_LDL:
        return check_stack_access(walk, insn, err);
    case OP_P2R:
        return check_predicate_save(walk, insn, err);
    case OP_R2P:
        return check_predicate_restore(walk, insn, err);
    case OP_LDG:
    case OP_STG:
    case OP_ATOMG:
    case OP_REDG:
        return check_global_access(walk, insn, err) && overwrite_all(walk, &insn->defs, err);
    case OP_CALL:
        return check_dispatch(walk, insn, err);
    case OP_BRA:
    case OP_RET:
        return check_branch(walk, insn, err);
    case OP_MOV:
        return check_move(walk, insn, err);
    default:
        return overwrite_all(walk, &insn->defs, err);
    }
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

static bool issue(struct walk *walk, const struct sass_insn *insn, struct error *err)
{
    uint64_t stall = sass_get(insn->word, SASS_STALL);
    if (sass_get(insn->word, SASS_KEEP_ISSUING) && (stall == 0 || stall > MAX_KEEP_ISSUING_STALL))
        return broken(err, walk->at, "its stall count is not legal");
    if (insn->flags & INSN_ASYNC ? !start_async(walk, insn, err)
                                 : !start_timed(walk, &insn->uses, false, SASS_READ_CYCLES, err) ||
                                       !start_timed(walk, &insn->defs, true, insn->latency, err))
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

static bool step(struct walk *walk, struct error *err)
{
    const struct sass_insn *insn =
        decode_cached(walk->routines->decoded, walk->function->arch, walk->code->words[walk->at]);
    if (!insn || (!may_appear_in_probe(insn->op) && !is_arithmetic(insn)))
        return broken(err, walk->at, "this instruction has no place in a probe");
    if (is_quiet(walk))
        walk->targets[walk->target_count++ % MAX_TARGETS] = walk->at;
    else if (walk->at == walk->reach)
        return broken(err, walk->at, "a branch lands amid work in flight");
    return apply_waits(walk, insn, err) && check_timing(walk, insn, err) &&
           check_reads(walk, insn, err) && check_effects(walk, insn, err) && issue(walk, insn, err);
}

static bool run(struct walk *walk, struct error *err)
{
    walk->untouchable = sass_hazards_untouchable(&walk->program);
    walk->saved_predicate = walk->predicate_holder = REG_PT;
    walk->address_holder = walk->cleared = REG_RZ;
    for (unsigned i = 0; i < STACK_SLOTS; i++)
        walk->slots[i] = REG_RZ;

    for (walk->at = walk->first; walk->at < walk->end; walk->at++) {
        if (!step(walk, err))
            return false;
    }
    if (!is_quiet(walk))
        return broken(err, walk->end - 1, "the probe ends with work in flight");
    if (regset_next(&walk->borrowed, 0) != REG_END)
        return broken(err, walk->end - 1, "a borrowed register is not restored");
    return true;
}

/* A probe sends values of the instruction before it, or of the next one's collective region. */
static struct regset named_beside(const struct function *function, uint32_t index)
{
    struct regset named = {0};
    uint32_t last = function_group_end(function, index);
    for (uint32_t i = index > 0 ? index - 1 : 0; i <= last; i++) {
        regset_add(&named, &function->insns[i].uses);
        regset_add(&named, &function->insns[i].defs);
    }
    return named;
}

/* Counting in registers waits for nothing, so it may touch only the probes' own. Such code is told
   from a probe by its start: a probe's is a NOP. */
static bool pass_register_counts(struct walk *walk, struct error *err)
{
    struct regset recent = {0};
    uint64_t age = 0;
    struct sass_insn insn;
    for (; walk->first < walk->end &&
           sass_decode(walk->function->arch, walk->code->words[walk->first], &insn) &&
           (insn.op == OP_VOTEU || insn.op == OP_UPOPC || insn.op == OP_UIADD3);
         walk->first++) {
        struct regset touched = insn.uses;
        regset_add(&touched, &insn.defs);
        REGSET_FOR_EACH (reg, &touched) {
            if (!is_state(walk, reg))
                return broken(err, walk->first, "a count touches a register of the program's");
        }
        if (regset_overlaps(&touched, &recent) && age < UNIFORM_TO_UNIFORM_CYCLES)
            return broken(err, walk->first, "the stall before it is too short");
        if (regset_has(&insn.defs, walk->code->state + STATE_TEMPORARY)) {
            recent = insn.defs;
            age = 0;
        }
        age += sass_get(insn.word, SASS_STALL);
    }
    return true;
}

bool verify_probe(const struct function *function, const struct relocated *code,
                  const struct routines *routines, uint32_t first, uint32_t end, struct point point,
                  struct error *err)
{
    struct regset live = *point.live;
    struct walk walk = {
        function, code, routines, first, end, .live = &live, .program = *point.hazards};
    walk.named_nearby = named_beside(function, point.index);
    walk.before_pointer_call =
        end == code->moved_to[point.index] && is_pointer_call(&function->insns[point.index]);
    if (walk.before_pointer_call)
        regset_erase(&live, DISPATCH_PREDICATE);
    return pass_register_counts(&walk, err) && run(&walk, err);
}

static bool is_padding(const struct relocated *code, const struct sass_arch *arch, uint32_t index)
{
    struct sass_insn insn;
    return sass_decode(arch, code->words[index], &insn) && insn.op == OP_NOP;
}

/* Which registers a routine may touch is checked at each call. */
bool verify_routines(const struct function *function, const struct relocated *code,
                     struct routines *routines, struct error *err)
{
    struct regset nothing = {0};
    uint32_t first = code->first_routine;
    while (first < code->count && !is_padding(code, function->arch, first)) {
        struct walk walk = {function,
                            code,
                            routines,
                            first,
                            code->count,
                            .live = &nothing,
                            .program.register_limit = REG_RZ,
                            .cycle = SASS_BRANCH_STALL};
        if (!run(&walk, err))
            return false;
        if (walk.end == code->count)
            return broken(err, first, "a routine does not return");
        struct routine routine = {first, walk.link, walk.written};
        buffer_append(&routines->summaries, &routine, sizeof routine);
        first = walk.end;
    }
    return routines->summaries.failed ? fail_memory(err) : true;
}
