/* Steps through a probe, following what it borrows and what is in flight. Its branches all stay
   between its last save and its first restore, with nothing in flight, so one pass covers every
   path. */
#include "rewrite/verify/probe.h"

#include "rewrite/probe_dispatch.h"
#include "sass/arithmetic.h"

static bool may_appear_in_probe(const struct relocated *code, enum sass_op op)
{
    switch (op) {
    case OP_BPT:
        return code->may_trap;
    case OP_NOP:
    case OP_MOV:
    case OP_IADD3:
    case OP_IMAD:
    case OP_SHF:
    case OP_LOP3:
    case OP_ISETP:
    case OP_FMNMX:
    case OP_FSETP:
    case OP_PLOP3:
    case OP_VOTE:
    case OP_ELECT:
    case OP_P2R:
    case OP_RPCMOV:
    case OP_R2UR:
    case OP_UIADD3:
    case OP_UIMAD:
    case OP_S2R:
    case OP_CS2R:
    case OP_LDC:
    case OP_ULDC:
    case OP_LDCU:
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

/* The program's memory is reached only through the program's registers. A probe reads it only for
   a TMA descriptor, through a uniform pair, and for a flag, through a copy of its address. */
static bool check_global_access(const struct walk *walk, const struct sass_insn *insn,
                                struct error *err)
{
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    sass_memory_operands(insn, memory);
    bool own_base =
        memory->base == REG_RZ ? !memory->base_is_pair : regset_has(&walk->written, memory->base);
    bool known_uniform = memory->uniform == walk->code->state + STATE_CURSOR ||
                         memory->uniform == walk->code->counter_state + STATE_COUNTERS ||
                         (memory->uniform == walk->code->mark && memory->uniform != REG_URZ) ||
                         (insn->op == OP_LDG && memory->uniform != REG_URZ);
    bool own_high =
        memory->base_is_pair ? regset_has(&walk->written, memory->base + 1) : known_uniform;
    if (!own_base || !own_high)
        return broken(err, walk->at, "it uses an address that is not the channel's");
    return true;
}

static bool check_effects(struct walk *walk, const struct sass_insn *insn, struct error *err)
{
    if (walk->misplaced && regset_overlaps(&insn->defs, &walk->misplaced->defs))
        return flow_check_correction(walk, insn, err);
    if (borrowing_concerns_rpc(walk, insn))
        return borrowing_check_rpc(walk, insn, err);
    switch (insn->op) {
    case OP_STL:
    case OP_LDL:
        return borrowing_check_stack_access(walk, insn, err);
    case OP_P2R:
        return borrowing_check_predicate_save(walk, insn, err);
    case OP_ISETP:
        return walk->saved_predicate != REG_PT && regset_has(&insn->uses, walk->predicate_holder)
                   ? borrowing_check_predicate_restore(walk, insn, err)
                   : borrowing_overwrite(walk, &insn->defs, err);
    case OP_LDG:
    case OP_STG:
    case OP_ATOMG:
    case OP_REDG:
        return check_global_access(walk, insn, err) && borrowing_overwrite(walk, &insn->defs, err);
    case OP_CALL:
        return flow_check_dispatch(walk, insn, err);
    case OP_BRA:
    case OP_RET:
        return flow_check_branch(walk, insn, err);
    case OP_MOV:
        return flow_check_move(walk, insn, err);
    default:
        return borrowing_overwrite(walk, &insn->defs, err);
    }
}

static bool step(struct walk *walk, struct error *err)
{
    const struct sass_insn *insn =
        decode_cached(walk->routines->decoded, walk->function->arch, walk->code->words[walk->at]);
    if (!insn || (!may_appear_in_probe(walk->code, insn->op) && !is_arithmetic(insn)))
        return broken(err, walk->at, "this instruction has no place in a probe");
    if (walk_is_quiet(walk))
        walk->targets[walk->target_count++ % MAX_TARGETS] = walk->at;
    else if (walk->at == walk->reach)
        return broken(err, walk->at, "a branch lands amid work in flight");
    return timing_apply_waits(walk, insn, err) && timing_check(walk, insn, err) &&
           borrowing_check_reads(walk, insn, err) && check_effects(walk, insn, err) &&
           timing_issue(walk, insn, err);
}

/* A detour is a probe by itself, with what the program has in flight at the branch. Nothing after
   that may rely on it. */
/* NOLINTNEXTLINE(misc-no-recursion): a detour has none of its own. */
static bool run(struct walk *walk, struct error *err)
{
    walk->saved_predicate = walk->predicate_holder = REG_PT;
    walk->address_holder = walk->cleared = REG_RZ;
    for (unsigned i = 0; i < STACK_SLOTS; i++)
        walk->slots[i] = REG_RZ;

    for (walk->at = walk->first; walk->at < walk->end; walk->at++) {
        walk->detour_end = 0;
        if (!step(walk, err))
            return false;
        if (walk->detour_end == 0)
            continue;
        struct walk detour = *walk;
        detour.first = walk->detour_first;
        detour.end = walk->detour_end;
        detour.reach = detour.target_count = 0;
        if (!run(&detour, err))
            return false;
    }
    if (!walk_is_quiet(walk))
        return broken(err, walk->end - 1, "the probe ends with work in flight");
    if (regset_next(&walk->borrowed, 0) != REG_END || walk->rpc_stage != RPC_READ_LOW)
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
           (insn.op == OP_VOTEU || insn.op == OP_UPOPC || insn.op == OP_UIMAD);
         walk->first++) {
        struct regset touched = insn.uses;
        regset_add(&touched, &insn.defs);
        REGSET_FOR_EACH (reg, &touched) {
            if (!walk_owns(walk, reg))
                return broken(err, walk->first, "a count touches a register of the program's");
        }
        if (regset_overlaps(&touched, &recent) && age < UNIFORM_TO_UNIFORM_CYCLES)
            return broken(err, walk->first, "the stall before it is too short");
        if (regset_has(&insn.defs, walk->code->counter_state + STATE_TEMPORARY)) {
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
    if (first >= code->first_copy) /* no fence has run before the prologue */
        walk.untouchable = function_untouchable(function, point.index, point.hazards);
    walk.named_nearby = named_beside(function, point.index);
    walk.holds_rpc = function_holds_rpc(function, point.index);
    walk.before_pointer_call =
        end == code->moved_to[point.index] && is_pointer_call(&function->insns[point.index]);
    if (walk.before_pointer_call)
        regset_erase(&live, DISPATCH_PREDICATE);
    if (point.index > 0 && first == code->moved_to[point.index - 1] + 1 &&
        function->insns[point.index - 1].flags & INSN_OWN_ADDRESS) {
        walk.misplaced = &function->insns[point.index - 1];
        walk.correction = relocated_correction(code, point.index - 1);
    }
    if (!pass_register_counts(&walk, err) || !run(&walk, err))
        return false;
    return !walk.misplaced || broken(err, first, "a moved LEPC is not corrected");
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
        array_push(&routines->summaries, routine);
        first = walk.end;
    }
    return routines->summaries.failed ? fail_memory(err) : true;
}
