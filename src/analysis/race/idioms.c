#include "analysis/race/idioms.h"

#include "sass/waiting.h"

enum {
    LONGEST_POLLING_LOOP = 24, /* instructions */
    NEIGHBOURHOOD = 48,
    LONGEST_RETRY = 256, /* a loop that waits for a strong load, or that tries a swap */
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

/* Updates the registers that hold something derived from a value. Returns whether it uses one. */
static bool derive(struct regset *derived, const struct operation *operation)
{
    bool is_derived = regset_overlaps(&operation->insn.uses, derived);
    if (is_derived && operation->role == ROLE_NONE)
        regset_add(derived, &operation->insn.defs);
    else if (reg_is_constant(operation->insn.guard.reg))
        regset_remove(derived, &operation->insn.defs);
    return is_derived;
}

static bool is_strong_load(const struct operation *operation)
{
    return operation->role == ROLE_ACCESS && operation->scope != SCOPE_WEAK &&
           !operation->memory->stores;
}

/* Whether what the load returns decides if the loop goes on. */
static bool ends_loop(const struct program *program, size_t load, size_t first, size_t last,
                      bool works)
{
    struct regset derived = program->operations[load].insn.defs;
    for (size_t i = load + 1; i != load; i = i == last ? first : i + 1) {
        const struct sass_insn *insn = &program->operations[i].insn;
        if (!derive(&derived, &program->operations[i]))
            continue;
        uint64_t target = branch_target(insn, i);
        if (insn->flow == FLOW_EXIT || insn->op == OP_BREAK || insn->op == OP_BAR ||
            (insn->flow == FLOW_BRANCH && (!works || target <= first || target > last)))
            return true;
    }
    return false;
}

/* A loop waits for a word if it loads the same address in each pass, until the value suits it. */
static void find_awaiting(struct program *program, size_t last)
{
    uint64_t first = branch_target(&program->operations[last].insn, last);
    if (first > last || last - first > LONGEST_RETRY)
        return;
    struct loop_body body = {0};
    for (size_t i = first; i <= last; i++)
        loop_body_add(&body, &program->operations[i].insn);
    struct regset moving = body.inherited, still = body.inherited;
    regset_remove(&still, &body.written);
    regset_remove(&moving, &still);
    for (size_t i = first; i < last; i++) {
        struct operation *load = &program->operations[i];
        if (is_strong_load(load) && !regset_has(&moving, load->memory->base) &&
            !regset_has(&moving, load->memory->uniform) &&
            ends_loop(program, i, first, last, body.traits & LOOP_WORKS)) {
            load->awaits = true;
            /* The compiler may put a copy of the load ahead of the loop. */
            for (size_t copy = first; copy-- > 0 && first - copy < LONGEST_POLLING_LOOP;) {
                struct operation *each = &program->operations[copy];
                each->awaits |=
                    is_strong_load(each) && each->is_tested && has_same_address(each, load);
            }
        }
        derive(&moving, load);
    }
}

/* Whether the load's result goes into a compare-and-swap, which fails if it was stale. */
static bool leads_to_swap(const struct operation *load, const struct operation *end)
{
    struct regset derived = load->insn.defs;
    bool is_tested = false;
    for (const struct operation *each = load + 1;
         each < end && each <= load + LONGEST_RETRY && each->role != ROLE_BARRIER_SYNC; each++) {
        bool is_derived = derive(&derived, each);
        is_tested |= is_derived && compares(&each->insn);
        if (each->atomic == ATOMIC_COMPARE_AND_SWAP && (is_derived || is_tested))
            return true;
    }
    return false;
}

/* Follows what the access returns, and notes the next write to its address. */
static void follow_result(struct operation *access, const struct operation *end)
{
    struct regset derived = access->insn.defs;
    bool is_same_place = !regset_has(&derived, access->memory->base);
    bool is_latest = true, is_fenced = false;
    for (struct operation *each = access + 1; each < end && each <= access + NEIGHBOURHOOD;
         each++) {
        const struct sass_insn *insn = &each->insn;
        bool is_derived = derive(&derived, each);
        access->is_tested |= is_derived && compares(insn);
        is_fenced |= is_latest && (each->role == ROLE_FENCE || sass_invalidates_cache(insn));
        is_latest &= each->role != ROLE_ACCESS || is_strong_load(each);
        if (is_same_place && !access->is_atomic && has_same_address(access, each)) {
            each->is_update |= each->memory->stores && !each->is_atomic;
            access->peeks |= access->is_tested && each->is_atomic && !is_derived &&
                             (each->memory->result != REG_RZ || each->atomic == ATOMIC_OTHER);
        }
        is_same_place &= !regset_has(&insn->defs, access->memory->base);
    }
    access->awaits |= is_strong_load(access) && access->is_tested && is_fenced;
}

/* Whether the instruction gives the register's value or else a constant, as a clamp does. */
static bool keeps_or_replaces(const struct sass_insn *insn, sass_reg value)
{
    bool chooses = insn->op == OP_SEL || insn->op == OP_FSEL || insn->op == OP_FMNMX ||
                   insn->op == OP_IMNMX || insn->op == OP_VIMNMX;
    REGSET_FOR_EACH (reg, &insn->uses)
        chooses &= reg == value || !reg_is_general(reg);
    return chooses && regset_has(&insn->uses, value) && reg_is_constant(insn->guard.reg);
}

static void find_write_back(struct operation *load, const struct operation *end)
{
    sass_reg value = load->memory->data;
    for (struct operation *each = load + 1;
         each < end && each <= load + NEIGHBOURHOOD && each->insn.flow == FLOW_NEXT; each++) {
        if (each->is_update && has_same_address(load, each)) {
            each->writes_back |=
                each->memory->data == value && each->memory->size == sizeof(uint32_t);
            return;
        }
        if (keeps_or_replaces(&each->insn, value))
            value = regset_next(&each->insn.defs, REG_R0);
        else if (regset_has(&each->insn.defs, value))
            return;
    }
}

static bool skips_wait(const struct program *program, size_t load)
{
    struct regset derived = program->operations[load].insn.defs;
    uint64_t skipped_end = 0;
    for (size_t i = load + 1; i < program->count && i <= load + RACE_LONGEST_PEEK; i++) {
        const struct operation *each = &program->operations[i];
        /* What the branch skips begins with the wait. */
        if (i < skipped_end && each->role == ROLE_ACCESS)
            return each->awaits && each->scope == SCOPE_DEVICE;
        if (derive(&derived, each) && each->insn.flow == FLOW_BRANCH)
            skipped_end = branch_target(&each->insn, i);
    }
    return false;
}

/* A flag is set by the first store after a fence. Only a strong load can wait in global memory. */
static void find_signals(struct program *program)
{
    bool awaits = false;
    for (size_t i = 0; i < program->count; i++)
        awaits |= program->operations[i].awaits;
    bool is_fenced = false;
    for (size_t i = 0; i < program->count; i++) {
        struct operation *each = &program->operations[i];
        bool stores = each->role == ROLE_ACCESS && each->memory->stores;
        each->skips_wait = awaits && each->insn.op == OP_LDG && each->scope == SCOPE_WEAK &&
                           each->memory->size == sizeof(uint32_t) && skips_wait(program, i);
        each->signals = is_fenced && each->insn.op == OP_STS;
        each->may_set_flag = is_fenced && awaits && each->scope == SCOPE_WEAK &&
                             (each->insn.op == OP_STG || each->insn.op == OP_ST) &&
                             each->memory->size <= sizeof(uint64_t) && !each->is_update;
        is_fenced = each->role == ROLE_FENCE || (is_fenced && !stores);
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
    unsigned landmarks = insn->op == OP_MEMBAR ? LANDMARK_NOP : 0;
    if (insn->flow == FLOW_BRANCH || insn->flow == FLOW_CALL)
        landmarks |= landmarks_from(program, branch_target(insn, index));
    /* Where these lead is not known, so anything may lie there. */
    if (insn->flow == FLOW_RETURN || insn->flow == FLOW_RETURN_ABSOLUTE ||
        insn->flow == FLOW_BRANCH_INDIRECT || insn->flow == FLOW_CALL_INDIRECT)
        return LANDMARK_NOP | (program->invalidates ? LANDMARK_INVALIDATION : 0);
    if (!is_certain(insn) || (insn->flow != FLOW_BRANCH && insn->flow != FLOW_EXIT))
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
    const struct operation *end = program->operations + program->count;
    bool swaps = false;
    for (const struct operation *each = program->operations; each < end; each++)
        swaps |= each->atomic == ATOMIC_COMPARE_AND_SWAP;
    bool is_widely_fenced = false;
    for (size_t i = 0; i < program->count; i++) {
        struct operation *operation = &program->operations[i];
        program->invalidates |= sass_invalidates_cache(&operation->insn);
        if (operation->insn.flow == FLOW_BRANCH) {
            find_polling(program, i);
            find_awaiting(program, i);
        }
        if (operation->role == ROLE_ACCESS && operation->memory->loads) {
            follow_result(operation, end);
            find_write_back(operation, end);
            operation->peeks |= swaps && leads_to_swap(operation, end);
        }
        /* A proxy fence for all spaces is one for shared memory, behind a device-wide fence. */
        if (operation->role == ROLE_FENCE)
            is_widely_fenced = operation->scope == SCOPE_DEVICE;
        operation->fences_global = operation->role == ROLE_PROXY_FENCE &&
                                   (is_widely_fenced || !sass_fences_shared(&operation->insn));
        program->fences_global |= operation->fences_global;
    }
    find_signals(program);
    find_landmarks(program);
}
