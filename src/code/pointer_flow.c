#include "code/pointer_flow.h"

#include "base/util.h"
#include "code/register_flow.h"
#include "sass/modifiers.h"

#include <stdlib.h>

/* A register's fact packs the bank offsets of its terms, in rising order from the low bits. A null
   pointer is like a register that has not been written: any other value stands for both. */
#define NULL_POINTER UINT64_C(0)
#define NO_TERMS UINT64_MAX

enum {
    TERM_BITS = 16,
    HALF_BYTES = 4,
    FIRST_SAVED_BY_CALLEES = 16,
};

struct flow {
    struct register_flow solver;
    struct register_facts now;
    /* Within a block: what each register holds in the lanes that ran its last writer, and that
       writer's guard while the predicate keeps its value. */
    struct register_facts written;
    struct sass_predicate written_if[REG_P0];
    struct sass_predicate guard; /* of the lanes whose registers are being read */
};

static uint64_t fact_of(const struct flow *flow, unsigned reg)
{
    struct sass_predicate guard = flow->written_if[reg];
    bool is_own =
        guard.reg != REG_PT && guard.reg == flow->guard.reg && guard.negated == flow->guard.negated;
    return is_own ? flow->written.of[reg] : flow->now.of[reg];
}

static void forget_guard(struct flow *flow, unsigned predicate)
{
    for (unsigned reg = 0; reg < REG_P0; reg++) {
        if (flow->written_if[reg].reg == predicate)
            flow->written_if[reg].reg = REG_PT;
    }
}

static uint64_t terms_of(uint64_t fact)
{
    return fact == NO_TERMS ? 0 : fact;
}

/* Those of both sets, or of either. Beyond what a fact holds, the highest are left out. */
static uint64_t combine(uint64_t a, uint64_t b, bool wants_either)
{
    uint64_t result = 0;
    a = terms_of(a);
    b = terms_of(b);
    for (unsigned count = 0; (a || b) && count < MAX_POINTER_TERMS;) {
        uint16_t x = (uint16_t)a, y = (uint16_t)b;
        uint16_t least = !x ? y : !y ? x : x < y ? x : y;
        if (wants_either || x == y)
            result |= (uint64_t)least << TERM_BITS * count++;
        a >>= x == least ? TERM_BITS : 0;
        b >>= y == least ? TERM_BITS : 0;
    }
    return result ? result : NO_TERMS;
}

static uint64_t either_of(uint64_t a, uint64_t b)
{
    if (a == NULL_POINTER || b == NULL_POINTER)
        return a | b;
    return combine(a, b, false);
}

static uint64_t sum_of(uint64_t a, uint64_t b)
{
    return combine(a, b, true);
}

static bool is_value(const struct sass_operand *operand)
{
    if (operand->kind == OPERAND_REGISTER)
        return !operand->written && operand->reg < REG_P0;
    return operand->kind == OPERAND_IMMEDIATE || operand->kind == OPERAND_CONSTANT;
}

static uint64_t read_parameter(const struct function *function, const struct sass_operand *operand,
                               unsigned word)
{
    const struct cubin_function *source = function->source;
    int64_t offset = (int64_t)operand->value + (int64_t)word * HALF_BYTES - source->parameter_base;
    bool is_fixed = operand->bank == 0 && operand->uniform >= REG_URZ &&
                    (operand->reg >= REG_P0 || reg_is_constant(operand->reg));
    if (!source->is_kernel || !is_fixed || offset < 0 || offset % 8 != HALF_BYTES ||
        offset + HALF_BYTES > source->parameter_size)
        return NO_TERMS;
    return (uint64_t)offset;
}

/* `word` counts within an operand of several. */
static uint64_t read_value(const struct flow *flow, const struct sass_operand *operand,
                           unsigned word)
{
    if (operand->kind == OPERAND_CONSTANT)
        return read_parameter(flow->solver.function, operand, word);
    if (operand->kind == OPERAND_IMMEDIATE)
        return operand->value == 0 ? NULL_POINTER : NO_TERMS;
    if (reg_is_constant(operand->reg))
        return NULL_POINTER;
    return word < operand->width ? fact_of(flow, operand->reg + word) : NO_TERMS;
}

static bool is_number(const struct sass_operand *operand, int32_t number)
{
    return operand->kind == OPERAND_IMMEDIATE
               ? operand->value == number
               : number == 0 && operand->kind == OPERAND_REGISTER && reg_is_constant(operand->reg);
}

/* The difference of two pointers leads anywhere. */
static uint64_t add_up(const struct flow *flow, const struct sass_operand *const *terms,
                       unsigned count, unsigned word)
{
    uint64_t sum = NO_TERMS;
    for (unsigned i = 0; i < count; i++) {
        uint64_t term = read_value(flow, terms[i], word);
        if (terms[i]->negated && terms_of(term))
            return NO_TERMS;
        sum = sum_of(sum, term);
    }
    return sum;
}

static uint64_t multiply_add(const struct flow *flow, const struct sass_insn *insn,
                             const struct sass_operand *const *values, unsigned word)
{
    bool is_wide = insn->operands[0].width > 1;
    if (!is_wide && values[2]->width > 1) /* IMAD.HI */
        return NO_TERMS;
    if (is_number(values[0], 0) && !values[2]->negated)
        return read_value(flow, values[2], word);
    const struct sass_operand *terms[] = {values[2], values[0]};
    return add_up(flow, terms, !is_wide && is_number(values[1], 1) ? 2 : 1, word);
}

/* What the instruction leaves in the `word`th register that it writes. */
static uint64_t result_of(const struct flow *flow, const struct sass_insn *insn, unsigned word)
{
    const struct sass_operand *values[SASS_MAX_OPERANDS];
    unsigned count = 0;
    for (unsigned i = 0; i < insn->operand_count; i++) {
        if (is_value(&insn->operands[i]))
            values[count++] = &insn->operands[i];
    }
    switch (count > 0 ? insn->op : OP_NOP) {
    case OP_MOV:
    case OP_UMOV:
    case OP_R2UR:
    case OP_SHFL:
    case OP_LDC:
    case OP_ULDC:
    case OP_LDCU:
        return read_value(flow, values[0], word);
    case OP_SEL:
    case OP_USEL:
        return either_of(read_value(flow, values[0], word),
                         read_value(flow, values[count - 1], word));
    case OP_IADD3:
    case OP_UIADD3:
    case OP_IADD:
    case OP_VIADD:
        return add_up(flow, values, count, word);
    case OP_LEA:
    case OP_ULEA:
        return count > 1 ? add_up(flow, &values[1], 1, word) : NO_TERMS;
    case OP_IMAD:
    case OP_UIMAD:
        return count == 3 ? multiply_add(flow, insn, values, word) : NO_TERMS;
    default:
        return NO_TERMS;
    }
}

static void step(struct flow *flow, const struct sass_insn *insn)
{
    enum {
        WIDEST_FOLLOWED = 4,
    };
    uint64_t results[WIDEST_FOLLOWED];
    unsigned count = 0;
    REGSET_FOR_EACH (reg, &insn->defs) {
        if (reg < REG_P0 && count < WIDEST_FOLLOWED) {
            results[count] = result_of(flow, insn, count);
            count++;
        }
    }
    bool replaces = sass_always_runs(insn) && !(insn->flags & INSN_PARTIAL_WRITE);
    unsigned word = 0;
    REGSET_FOR_EACH (reg, &insn->defs) {
        if (reg >= REG_P0) {
            forget_guard(flow, reg);
            continue;
        }
        uint64_t result = word < count ? results[word++] : NO_TERMS;
        flow->written.of[reg] = result;
        flow->written_if[reg] =
            insn->flags & INSN_PARTIAL_WRITE ? (struct sass_predicate){REG_PT, false} : insn->guard;
        flow->now.of[reg] = replaces ? result : either_of(flow->now.of[reg], result);
    }
    for (unsigned reg = 0; insn->flow == FLOW_CALL_ABSOLUTE && reg < FIRST_SAVED_BY_CALLEES; reg++)
        flow->now.of[reg] = flow->written.of[reg] = NO_TERMS;
}

static bool is_bulk_copy(const struct sass_insn *insn)
{
    return insn->op == OP_UBLKCP || insn->op == OP_UBLKRED;
}

bool pointer_flow_access(const struct sass_insn *insn, struct sass_memory *memory)
{
    if (is_bulk_copy(insn)) {
        bool stores = !sass_get(insn->word, BULK_TO_SHARED);
        *memory = (struct sass_memory){SPACE_GLOBAL,
                                       REG_RZ,
                                       insn->operands[!stores].reg,
                                       .uniform_is_pair = true,
                                       .loads = !stores,
                                       .stores = stores,
                                       .scale = 1,
                                       .size = BULK_UNIT};
        return stores || !sass_get(insn->word, BULK_FROM_SHARED);
    }
    struct sass_memory operands[SASS_MAX_MEMORY_OPERANDS];
    for (unsigned i = sass_memory_operands(insn, operands); i-- > 0;) {
        *memory = operands[i];
        bool is_wide =
            memory->base_is_pair || (memory->uniform_is_pair && memory->uniform != REG_URZ);
        if ((memory->space == SPACE_GLOBAL || memory->space == SPACE_GENERIC) && is_wide &&
            (memory->loads || memory->stores) && memory->size > 0)
            return true;
    }
    return false;
}

/* A copy that fills with zeros has their count in the low bits of its address, so that flipping
   those gives the last byte that it reads. */
struct reach pointer_flow_reach(const struct sass_insn *insn, const struct sass_memory *memory)
{
    if (insn->op == OP_LDGSTS && sass_get(insn->word, COPY_FILLS_WITH_ZEROS))
        return (struct reach){1, memory->size - 1U, REG_URZ};
    return (struct reach){memory->skipped_words ? 1 : memory->size, 0,
                          is_bulk_copy(insn) ? insn->operands[2].reg : REG_URZ};
}

static struct pointer_terms terms_of_access(const struct flow *flow, const struct sass_insn *insn)
{
    struct pointer_terms terms = {0};
    struct sass_memory memory;
    if (!pointer_flow_access(insn, &memory))
        return terms;
    uint64_t fact = NO_TERMS;
    if (memory.base_is_pair && memory.base != REG_RZ)
        fact = fact_of(flow, memory.base + 1U);
    if (memory.uniform_is_pair && memory.uniform != REG_URZ)
        fact = sum_of(fact, fact_of(flow, memory.uniform + 1U));
    for (fact = terms_of(fact); fact; fact >>= TERM_BITS)
        terms.offsets[terms.count++] = (uint16_t)(fact - HALF_BYTES);
    return terms;
}

static void visit(struct flow *flow, uint32_t index, struct pointer_terms *terms)
{
    const struct function *function = flow->solver.function;
    const struct sass_block *block = &function->cfg.blocks[index];
    flow->now = flow->solver.at_start[index];
    for (unsigned reg = 0; reg < REG_P0; reg++)
        flow->written_if[reg].reg = REG_PT;
    for (uint32_t i = block->first; i < block->end; i++) {
        if (sass_never_runs(&function->insns[i]))
            continue;
        flow->guard = function->insns[i].guard;
        if (function->insns[i].op == OP_SHFL)
            flow->guard.reg = REG_PT;
        terms[i] = terms_of_access(flow, &function->insns[i]);
        step(flow, &function->insns[i]);
    }
    register_flow_pass_on(&flow->solver, index, &flow->now);
}

struct pointer_terms *pointer_flow_solve(const struct function *function)
{
    struct flow flow;
    struct pointer_terms *terms = register_flow_init(&flow.solver, function, either_of)
                                      ? calloc(function->count, sizeof *terms)
                                      : NULL;
    for (bool has_visited = terms && function->source->is_kernel; has_visited;) {
        has_visited = false;
        for (uint32_t b = 0; b < function->cfg.block_count; b++) {
            if (!flow.solver.is_stale[b])
                continue;
            flow.solver.is_stale[b] = false;
            visit(&flow, b, terms);
            has_visited = true;
        }
    }
    register_flow_free(&flow.solver);
    return terms;
}
