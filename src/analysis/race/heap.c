#include "analysis/race/heap.h"

#include "base/util.h"

#include <stdlib.h>

enum {
    POINTER_LOW = 4, /* the registers of a call's first argument, and of its result */
    POINTER_HIGH = 5,
};

/* The registers ahead of an instruction. */
struct holders {
    struct regset some; /* on some path, they derive from the pointer */
    struct regset all;  /* on every path they do, or hold a constant such as NULL */
    bool is_reached;
};

static bool holds(const struct holders *holders, sass_reg reg)
{
    return regset_has(&holders->some, reg) && regset_has(&holders->all, reg);
}

static bool only_copies(const struct sass_insn *insn, const struct holders *holders)
{
    bool copies =
        insn->op == OP_MOV || insn->op == OP_IMAD || insn->op == OP_CS2R || insn->op == OP_SEL;
    for (const struct sass_operand *each = insn->operands;
         each < insn->operands + insn->operand_count; each++) {
        bool is_source = each->kind == OPERAND_REGISTER && !each->written && each->reg < REG_P0;
        copies &= each->kind != OPERAND_CONSTANT && (!is_source || reg_is_constant(each->reg) ||
                                                     regset_has(&holders->all, each->reg));
    }
    return copies;
}

static void assign(struct holders *holders, sass_reg reg, bool some, bool all)
{
    (some ? regset_insert : regset_erase)(&holders->some, reg);
    (all ? regset_insert : regset_erase)(&holders->all, reg);
}

static void pass(struct holders *holders, const struct operation *operation, bool is_origin)
{
    const struct sass_insn *insn = &operation->insn;
    if (insn->flow == FLOW_CALL_ABSOLUTE) {
        if (regset_has(&holders->some, POINTER_LOW)) /* it is freed */
            *holders = (struct holders){.is_reached = true};
        assign(holders, POINTER_LOW, is_origin, is_origin);
        assign(holders, POINTER_HIGH, is_origin, is_origin);
        return;
    }
    bool some = is_origin, all = is_origin || only_copies(insn, holders);
    REGSET_FOR_EACH (reg, &insn->uses) {
        some |= operation->role == ROLE_NONE && regset_has(&holders->some, reg);
        all |= operation->role == ROLE_NONE && insn->op != OP_SEL && holds(holders, reg);
    }
    bool is_guarded = !reg_is_constant(insn->guard.reg);
    REGSET_FOR_EACH (reg, &insn->defs) {
        if (reg < REG_P0)
            assign(holders, reg, some || (is_guarded && regset_has(&holders->some, reg)),
                   all && (!is_guarded || regset_has(&holders->all, reg)));
    }
}

static bool join(struct holders *into, const struct holders *from)
{
    if (!into->is_reached) {
        *into = *from;
        return true;
    }
    struct regset lost = into->all;
    regset_remove(&lost, &from->all);
    regset_remove(&into->all, &lost);
    return regset_add(&into->some, &from->some) || regset_next(&lost, 0) != REG_END;
}

/* Whether another sweep is needed. */
static bool sweep(const struct program *program, struct holders *flow, size_t origin)
{
    bool has_changed = false;
    for (size_t i = 0; i < program->count; i++) {
        const struct sass_insn *insn = &program->operations[i].insn;
        struct holders after = flow[i];
        if (!after.is_reached)
            continue;
        pass(&after, &program->operations[i], i == origin);
        uint64_t target = branch_target(insn, i);
        if ((insn->flow == FLOW_BRANCH || insn->flow == FLOW_CALL) && target < program->count)
            has_changed |= join(&flow[target], &after) && target <= i;
        if (insn->flow == FLOW_NEXT || insn->flow == FLOW_CALL ||
            insn->flow == FLOW_CALL_ABSOLUTE || !is_certain(insn))
            join(&flow[i + 1], &after);
    }
    return has_changed;
}

static bool follow(struct program *program, size_t origin, bool is_call)
{
    enum {
        MAX_SWEEPS = 64,
    };
    struct holders *flow = calloc(program->count + 1, sizeof *flow);
    if (!flow)
        return false;
    flow->is_reached = true;
    unsigned sweeps = 0;
    while (sweeps < MAX_SWEEPS && sweep(program, flow, origin))
        sweeps++;
    for (size_t i = 0; i < program->count && sweeps < MAX_SWEEPS; i++) {
        struct operation *each = &program->operations[i];
        if (each->role != ROLE_ACCESS)
            continue;
        if (holds(&flow[i], each->memory->base) && each->owns != OWNS_DIRECTLY)
            each->owns = is_call ? OWNS_DIRECTLY : OWNS_WITH_CLUSTER;
        each->hands_on |= is_call && each->memory->stores && holds(&flow[i], each->memory->data);
    }
    free(flow);
    return true;
}

/* Of the functions that are not traced, only malloc returns more than a word. */
static bool returns_pointer(const struct program *program, size_t call)
{
    if (program->operations[call].insn.flow != FLOW_CALL_ABSOLUTE)
        return false;
    for (size_t i = call + 1; i < program->count; i++) {
        const struct sass_insn *insn = &program->operations[i].insn;
        if (regset_has(&insn->uses, POINTER_HIGH) || insn->flow == FLOW_RETURN ||
            insn->flow == FLOW_RETURN_ABSOLUTE)
            return true;
        if (regset_has(&insn->defs, POINTER_HIGH) || insn->flow == FLOW_CALL_ABSOLUTE ||
            (insn->flow == FLOW_EXIT && is_certain(insn)))
            break;
    }
    return false;
}

bool heap_follow_calls(struct program *program)
{
    /* A call of a separately compiled function looks the same, and may return any pointer. */
    bool has_callees = false;
    for (size_t i = 0; i < program->count; i++)
        has_callees |= program->operations[i].insn.flow == FLOW_RETURN_ABSOLUTE;
    for (size_t i = 0; i < program->count; i++) {
        if (!returns_pointer(program, i))
            continue;
        program->allocates = true;
        if (!has_callees && !follow(program, i, true))
            return false;
    }
    return true;
}

bool heap_follow_loads(struct program *program)
{
    for (size_t i = 0; i < program->count; i++) {
        if (program->operations[i].sources == SOURCE_OWN_BLOCK && !follow(program, i, false))
            return false;
    }
    return true;
}
