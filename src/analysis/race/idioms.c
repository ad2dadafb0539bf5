#include "analysis/race/idioms.h"

#include "sass/cfg.h"
#include "sass/waiting.h"

enum {
    LONGEST_POLLING_LOOP = 24, /* instructions */
    NEIGHBOURHOOD = 48,
};

static bool has_same_address(const struct operation *one, const struct operation *other)
{
    return one->role == ROLE_ACCESS && other->role == ROLE_ACCESS &&
           one->memory->base == other->memory->base &&
           one->memory->uniform == other->memory->uniform &&
           one->memory->offset == other->memory->offset;
}

/* Whether the loop could do with loading once, were the load not volatile. */
static bool only_repeats(const struct operation *load, const struct loop_body *body)
{
    return !(body->traits & (LOOP_WORKS | LOOP_TRIES)) &&
           !regset_has(&body->written, load->memory->base) &&
           !regset_has(&body->written, load->memory->uniform);
}

/* The compiler may also put a copy of the load ahead of the loop. */
static void mark_polling(struct program *program, size_t index)
{
    for (size_t back = 0; back <= index && back < LONGEST_POLLING_LOOP; back++) {
        struct operation *each = &program->operations[index - back];
        each->polls |=
            each->insn.op == OP_LDS && has_same_address(each, &program->operations[index]);
    }
}

static void find_polling(struct program *program, size_t branch)
{
    const struct operation *last = &program->operations[branch];
    int64_t length = -last->insn.offset / SASS_WORD_BYTES;
    if (length < 1 || length > LONGEST_POLLING_LOOP || (size_t)length > branch + 1)
        return;
    const struct operation *first = last + 1 - length;
    struct loop_body body = {0};
    for (const struct operation *each = first; each <= last; each++)
        loop_body_add(&body, &each->insn);
    for (const struct operation *each = first; each < last; each++) {
        if (each->insn.op == OP_LDS && !sass_never_runs(&each->insn) && only_repeats(each, &body))
            mark_polling(program, (size_t)(each - program->operations));
    }
}

static bool compares(const struct sass_insn *insn)
{
    bool sets_predicate = reg_is_predicate(regset_next(&insn->defs, REG_P0));
    return insn->op == OP_ISETP || insn->op == OP_UISETP || insn->op == OP_FSETP ||
           insn->op == OP_DSETP || insn->op == OP_R2P || (insn->op == OP_LOP3 && sets_predicate);
}

/* Follows what the access returns, and notes the next write to its address. */
static void follow_result(struct operation *access, const struct operation *end)
{
    struct regset derived = access->insn.defs;
    bool is_same_place = !regset_has(&derived, access->memory->base);
    for (struct operation *each = access + 1; each < end && each <= access + NEIGHBOURHOOD;
         each++) {
        const struct sass_insn *insn = &each->insn;
        bool is_derived = regset_overlaps(&insn->uses, &derived);
        access->is_tested |= is_derived && compares(insn);
        if (is_same_place && !access->is_atomic && has_same_address(access, each)) {
            each->is_update |= each->memory->stores && !each->is_atomic;
            access->peeks |= access->is_tested && each->is_atomic && !is_derived &&
                             (each->memory->result != REG_RZ || each->atomic == ATOMIC_OTHER);
        }
        is_same_place &= !regset_has(&insn->defs, access->memory->base);
        if (is_derived && each->role == ROLE_NONE)
            regset_add(&derived, &insn->defs);
        else if (reg_is_constant(insn->guard.reg))
            regset_remove(&derived, &insn->defs);
    }
}

static bool is_recorded(const struct operation *operation)
{
    return operation->role != ROLE_NONE && !sass_never_runs(&operation->insn);
}

static unsigned landmark_of(const struct sass_insn *insn)
{
    if (sass_invalidates_cache(insn))
        return LANDMARK_INVALIDATION;
    if (insn->flow == FLOW_CALL_ABSOLUTE)
        return LANDMARK_CALL | LANDMARK_COLLECTIVE;
    if (insn->op == OP_NOP)
        return LANDMARK_NOP;
    bool is_collective = insn->op == OP_SHFL || insn->op == OP_VOTE || insn->op == OP_MATCH ||
                         insn->op == OP_REDUX || insn->op == OP_HMMA;
    return is_collective ? LANDMARK_COLLECTIVE : 0;
}

/* The landmarks from an instruction on, up to the next record. */
static unsigned landmarks_from(const struct program *program, uint64_t index)
{
    if (index >= program->count || is_recorded(&program->operations[index]))
        return 0;
    return landmark_of(&program->operations[index].insn) | program->operations[index].landmarks;
}

static unsigned landmarks_after(const struct program *program, size_t index)
{
    const struct sass_insn *insn = &program->operations[index].insn;
    bool is_certain = reg_is_constant(insn->guard.reg) && reg_is_constant(insn->condition.reg) &&
                      !(insn->flags & INSN_CONDITIONAL) && !sass_never_runs(insn);
    unsigned landmarks = insn->op == OP_MEMBAR ? LANDMARK_NOP : 0;
    if (insn->flow == FLOW_BRANCH || insn->flow == FLOW_CALL)
        landmarks |=
            landmarks_from(program, index + 1 + (uint64_t)(insn->offset / SASS_WORD_BYTES));
    /* Where these lead is not known, so anything may lie there. */
    if (insn->flow == FLOW_RETURN || insn->flow == FLOW_RETURN_ABSOLUTE ||
        insn->flow == FLOW_BRANCH_INDIRECT || insn->flow == FLOW_CALL_INDIRECT)
        return LANDMARK_NOP | (program->invalidates ? LANDMARK_INVALIDATION : 0);
    if (!is_certain || (insn->flow != FLOW_BRANCH && insn->flow != FLOW_EXIT))
        landmarks |= landmarks_from(program, index + 1);
    return landmarks;
}

static void find_landmarks(struct program *program)
{
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (size_t i = program->count; i-- > 0;) {
            uint8_t landmarks = (uint8_t)landmarks_after(program, i);
            has_changed |= landmarks != program->operations[i].landmarks;
            program->operations[i].landmarks = landmarks;
        }
    }
    program->first_landmarks = (uint8_t)landmarks_from(program, 0);
}

void idioms_find(struct program *program)
{
    bool is_fenced = false;
    for (size_t i = 0; i < program->count; i++) {
        struct operation *operation = &program->operations[i];
        program->invalidates |= sass_invalidates_cache(&operation->insn);
        program->calls_out |= operation->insn.flow == FLOW_CALL_ABSOLUTE;
        if (operation->insn.flow == FLOW_BRANCH)
            find_polling(program, i);
        if (operation->role == ROLE_ACCESS && operation->memory->loads)
            follow_result(operation, program->operations + program->count);
        operation->signals = is_fenced && operation->insn.op == OP_STS;
        is_fenced = operation->role == ROLE_FENCE ||
                    (is_fenced && !(operation->role == ROLE_ACCESS && operation->memory->stores));
    }
    find_landmarks(program);
}
