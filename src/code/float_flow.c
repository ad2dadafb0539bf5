#include "code/float_flow.h"

#include "base/util.h"
#include "code/register_flow.h"
#include "sass/arithmetic.h"
#include "sass/atomic.h"
#include "sass/modifiers.h"

#include <string.h>

#define PERMUTE_MODE SASS_FIELD(72, 3)

/* Zeros stand for a constant or a parameter, or for what has not been written. */
struct contents {
    uint32_t places : 24;
    uint32_t facts : 8;
    uint32_t mma;
};

union registers {
    struct contents of[REG_RZ + 1];
    struct register_facts facts;
};

struct flow {
    const struct function *function;
    struct register_flow solver;
    bool has_mma;
    bool has_integer_tensor_memory;
    bool copies_shared_out;

    /* Any thread may read what another has written, at any time. */
    struct contents shared;
    struct contents local;
    bool has_memory_changed;

    /* Within a block. An instruction under the guard of a register's last write sees only that. */
    union registers now;
    union registers guarded;
    struct sass_predicate guards[REG_RZ];
    struct regset has_guard;
};

static const struct contents untyped = {.facts = STORED_MAY_BE_INTEGER};

/* Returns whether `to` grew. */
static bool merge(struct contents *to, struct contents from)
{
    struct contents old = *to;
    to->places |= from.places;
    to->facts |= from.facts;
    to->mma = (uint32_t)max_u64(to->mma, from.mma);
    return memcmp(&old, to, sizeof old) != 0;
}

static bool was_written_under(const struct flow *flow, sass_reg reg, sass_reg guard, bool negated)
{
    return regset_has(&flow->has_guard, reg) && flow->guards[reg].reg == guard &&
           flow->guards[reg].negated == negated;
}

static struct contents read_register(const struct flow *flow, const struct sass_insn *insn,
                                     sass_reg reg)
{
    return was_written_under(flow, reg, insn->guard.reg, insn->guard.negated)
               ? flow->guarded.of[reg]
               : flow->now.of[reg];
}

static void write_register(struct flow *flow, const struct sass_insn *insn, sass_reg reg,
                           struct contents value)
{
    bool completes = was_written_under(flow, reg, insn->guard.reg, !insn->guard.negated);
    regset_erase(&flow->has_guard, reg);
    if (sass_always_runs(insn)) {
        flow->now.of[reg] = value;
        return;
    }
    if (completes)
        flow->now.of[reg] = flow->guarded.of[reg];
    merge(&flow->now.of[reg], value);
    flow->guarded.of[reg] = value;
    flow->guards[reg] = insn->guard;
    regset_insert(&flow->has_guard, reg);
}

static void forget_guards(struct flow *flow, const struct sass_insn *insn)
{
    if (regset_next(&insn->defs, REG_P0) == REG_END)
        return;
    struct regset guarded = flow->has_guard;
    REGSET_FOR_EACH (reg, &guarded) {
        if (regset_has(&insn->defs, flow->guards[reg].reg))
            regset_erase(&flow->has_guard, reg);
    }
}

static struct contents immediate_contents(uint32_t value)
{
    enum float_format format;
    enum float_class class = sass_special_immediate(value, &format);
    bool has_infinite_half = float_classify(FLOAT_16_LOW, value) == FLOAT_INFINITE ||
                             float_classify(BFLOAT_16_LOW, value) == FLOAT_INFINITE;
    if (class == FLOAT_INFINITE || has_infinite_half)
        return (struct contents){.facts = STORED_MAY_BE_CHOSEN};
    bool looks_like_nan = class == FLOAT_FINITE && float_classify(FLOAT_32, value) == FLOAT_NAN;
    return looks_like_nan ? untyped : (struct contents){0};
}

/* A logarithm chooses its infinity beside a sum with an infinite term, and a power chooses between
   plus infinity and zero. */
bool float_flow_chooses_mask(const struct function *function, uint32_t index)
{
    const struct sass_insn *insn = &function->insns[index];
    const struct sass_operand *chosen = &insn->operands[2];
    enum float_format format;
    if (insn->op != OP_FSEL || chosen->kind != OPERAND_IMMEDIATE ||
        sass_special_immediate((uint32_t)chosen->value, &format) != FLOAT_INFINITE)
        return false;
    sass_reg other = insn->operands[1].reg;
    if (other == REG_RZ)
        return chosen->value < 0;
    const struct sass_insn *writer = insn;
    while (writer > function->insns && !regset_has(&(--writer)->defs, other))
        continue;
    struct float_result results[FLOAT_MAX_RESULTS];
    return (writer->op != OP_FFMA && writer->op != OP_DFMA) ||
           sass_float_results(writer, results) == 0 || !results->expects_infinity;
}

static uint32_t index_of(const struct flow *flow, const struct sass_insn *insn)
{
    return (uint32_t)(insn - flow->function->insns);
}

static bool is_general_source(const struct sass_operand *operand)
{
    return operand->kind == OPERAND_REGISTER && !operand->written && operand->reg < REG_RZ;
}

/* `offset` counts within an operand of several registers. */
static struct contents read_operand(const struct flow *flow, const struct sass_insn *insn,
                                    const struct sass_operand *operand, unsigned offset)
{
    if (is_general_source(operand))
        return read_register(flow, insn, operand->reg + (offset < operand->width ? offset : 0));
    return operand->kind == OPERAND_IMMEDIATE ? immediate_contents((uint32_t)operand->value)
                                              : (struct contents){0};
}

static struct contents read_sources(const struct flow *flow, const struct sass_insn *insn,
                                    unsigned offset)
{
    struct contents all = {0};
    for (unsigned i = 0; i < insn->operand_count; i++)
        merge(&all, read_operand(flow, insn, &insn->operands[i], offset));
    return all;
}

/* A float's upper half is a bfloat16. */
static uint32_t move_byte(uint32_t places, unsigned from, unsigned to)
{
    uint32_t types = places >> from & PLACES_IN_BYTE_0;
    if (types & 1 << 4 * FLOAT_TYPE_32 && to == 1)
        types |= 1 << 4 * FLOAT_TYPE_BFLOAT;
    return types << to & ALL_PLACES;
}

/* Each type at every place that it can have. */
static uint32_t spread(uint32_t places)
{
    uint32_t types = (places | places >> 1 | places >> 2 | places >> 3) & PLACES_IN_BYTE_0;
    return types * 0xf & ALL_PLACES;
}

static struct contents permute(const struct flow *flow, const struct sass_insn *insn)
{
    enum {
        REPEATS_SIGN = 8,
    };
    struct contents result = {0};
    for (unsigned byte = 0; byte < 4; byte++) {
        unsigned choice = (uint32_t)insn->operands[2].value >> 4 * byte & 0xf;
        struct contents source = read_operand(flow, insn, &insn->operands[choice & 4 ? 3 : 1], 0);
        source.places = choice & REPEATS_SIGN ? 0 : move_byte(source.places, choice % 4, byte);
        merge(&result, source);
    }
    return result;
}

static bool is_zero(const struct sass_operand *operand)
{
    return operand->kind == OPERAND_REGISTER && reg_is_constant(operand->reg);
}

static bool is_immediate(const struct sass_operand *operand, int32_t value)
{
    return operand->kind == OPERAND_IMMEDIATE && operand->value == value;
}

static bool only_moves(const struct sass_insn *insn)
{
    static const bool moves[OP_COUNT] = {
        [OP_MOV] = true,    [OP_SEL] = true,    [OP_FSEL] = true,    [OP_FMNMX] = true,
        [OP_FMNMX3] = true, [OP_HMNMX2] = true, [OP_VHMNMX] = true,  [OP_FRND] = true,
        [OP_MUFU] = true,   [OP_MOVM] = true,   [OP_FSWZADD] = true, [OP_CS2R] = true,
        [OP_LDC] = true,
    };
    return moves[insn->op] || (insn->op == OP_IMAD && is_zero(&insn->operands[1]));
}

/* What works on a number's bits may leave a number, whose sign a shift may have moved. */
static struct contents integer_result(const struct flow *flow, const struct sass_insn *insn,
                                      unsigned offset)
{
    static const bool works_on_bits[OP_COUNT] = {
        [OP_LOP3] = true, [OP_IADD3] = true, [OP_IADD] = true, [OP_VIADD] = true,
        [OP_IMAD] = true, [OP_LEA] = true,   [OP_SHF] = true,  [OP_PRMT] = true,
    };
    if (!works_on_bits[insn->op])
        return untyped;
    struct contents result = read_sources(flow, insn, offset);
    bool widens = insn->op == OP_IMAD && is_immediate(&insn->operands[2], 1 << 16) &&
                  is_zero(&insn->operands[3]);
    if (widens) {
        result.places = move_byte(result.places, 1, 3);
        return result;
    }
    if ((insn->op == OP_SHF && is_immediate(&insn->operands[2], 16)) || insn->op == OP_PRMT)
        result.places = spread(result.places | move_byte(result.places, 3, 1));
    result.facts = (result.facts | STORED_MAY_BE_INTEGER) & ~STORED_MAY_BE_CHOSEN;
    return result;
}

static bool multiplies_matrices(const struct sass_insn *insn)
{
    return insn->categories & BIT(CATEGORY_MMA) || insn->op == OP_LDTM;
}

static struct contents computed(const struct flow *flow, const struct sass_insn *insn,
                                uint32_t places, unsigned offset)
{
    struct contents sources = read_sources(flow, insn, 0);
    merge(&sources, read_sources(flow, insn, 1));
    bool converts = insn->op == OP_F2F || insn->op == OP_F2FP;
    uint32_t kept = STORED_WAS_SHARED | (converts ? STORED_MAY_BE_CHOSEN : 0);
    struct contents result = {places, sources.facts & kept, sources.mma};
    if (multiplies_matrices(insn))
        result.mma = index_of(flow, insn) + 1;
    if (insn->op == OP_LDTM && flow->has_integer_tensor_memory)
        result.facts |= STORED_MAY_BE_INTEGER;
    if (places == PLACES_OF_64 && insn->operands[0].width > 1 && offset % 2 == 0)
        result.places = 0;
    return result;
}

static uint32_t places_within(uint32_t places, unsigned bytes)
{
    return bytes < 4 ? places & PLACES_IN_BYTE_0 * (BIT(bytes) - 1) : places;
}

static struct contents loaded(const struct flow *flow, const struct sass_memory *memory,
                              unsigned offset)
{
    struct contents value = memory->space == SPACE_LOCAL ? flow->local : flow->shared;
    if (memory->space == SPACE_GLOBAL || value.places == 0)
        return untyped;
    if (memory->space == SPACE_GENERIC || (value.places & PLACES_OF_64 && memory->size < 8))
        merge(&value, untyped);
    else if (offset % 2 == 0)
        value.places &= ~(uint32_t)PLACES_OF_64;
    value.places = places_within(value.places, memory->size);
    return value;
}

static bool reads_a_register(const struct sass_insn *insn)
{
    bool reads = false;
    for (unsigned i = 0; i < insn->operand_count; i++)
        reads |= is_general_source(&insn->operands[i]);
    return reads;
}

/* What the instruction leaves in the `offset`th general register that it writes. */
static struct contents result_of(const struct flow *flow, const struct sass_insn *insn,
                                 const struct sass_memory *memory, unsigned offset)
{
    if (memory)
        return loaded(flow, memory, offset);
    uint32_t places = sass_float_places(insn);
    if (places && (reads_a_register(insn) || multiplies_matrices(insn)))
        return computed(flow, insn, places, offset);
    if (insn->op == OP_SHFL)
        return read_operand(flow, insn, &insn->operands[2], 0);
    if (insn->op == OP_FSEL && insn->operands[2].kind == OPERAND_IMMEDIATE &&
        !float_flow_chooses_mask(flow->function, index_of(flow, insn)))
        return read_operand(flow, insn, &insn->operands[1], 0);
    if (insn->op == OP_PRMT && insn->operands[2].kind == OPERAND_IMMEDIATE &&
        sass_get(insn->word, PERMUTE_MODE) == 0)
        return permute(flow, insn);
    if (insn->op == OP_I2F || insn->op == OP_I2FP || insn->op == OP_FSET)
        return (struct contents){0};
    return places || only_moves(insn) ? read_sources(flow, insn, offset)
                                      : integer_result(flow, insn, offset);
}

/* Beside MMAs, shared memory holds their operands too, which are loaded or of unknown types. */
static void remember(struct flow *flow, enum sass_space space, struct contents value)
{
    if (space == SPACE_GLOBAL || space == SPACE_GENERIC || (flow->has_mma && value.places == 0))
        return;
    value.places = spread(value.places);
    value.facts |= space == SPACE_LOCAL ? 0 : STORED_WAS_SHARED;
    flow->has_memory_changed |= merge(space == SPACE_LOCAL ? &flow->local : &flow->shared, value);
}

static struct stored_floats store(struct flow *flow, const struct sass_insn *insn,
                                  const struct sass_memory *memory)
{
    struct stored_floats stored = {.index = index_of(flow, insn)};
    for (const struct sass_operand *data = insn->operands;
         data < insn->operands + insn->operand_count; data++) {
        for (unsigned i = 0; data->is_data && is_general_source(data) && i < data->width; i++) {
            struct contents value = read_operand(flow, insn, data, i);
            value.places = places_within(value.places, memory->size);
            remember(flow, memory->space, value);
            if (value.places == 0 || stored.count == MAX_STORED_REGISTERS)
                continue;
            stored.registers[stored.count] = (sass_reg)(data->reg + i);
            stored.places[stored.count++] = value.places;
            stored.facts |= value.facts;
            stored.mma = (uint32_t)max_u64(stored.mma, value.mma);
        }
    }
    return stored;
}

/* Tensor maps are copied out of shared memory by exchanges. */
static bool leaves_kernel(const struct flow *flow, const struct sass_insn *insn,
                          enum sass_space space)
{
    sass_reg compared;
    if (flow->has_mma && sass_describe_atomic(insn, &compared) == ATOMIC_EXCHANGE)
        return false;
    return space == SPACE_GLOBAL || space == SPACE_GENERIC ||
           (space != SPACE_LOCAL && flow->copies_shared_out);
}

/* `stores` may be NULL. */
static void step(struct flow *flow, const struct sass_insn *insn, struct stored_floats_list *stores)
{
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    bool has_memory = sass_memory_operands(insn, memory) > 0;
    if (has_memory && memory->stores) {
        struct stored_floats stored = store(flow, insn, memory);
        if (stores && stored.count > 0 && leaves_kernel(flow, insn, memory->space))
            array_push(stores, stored);
    }

    /* Results alternate only in the two halves of a double, however many there are. */
    struct contents results[2];
    unsigned count = 0;
    REGSET_FOR_EACH (reg, &insn->defs) {
        if (!reg_is_general(reg))
            break;
        if (count == 0) {
            results[0] = result_of(flow, insn, has_memory ? memory : NULL, 0);
            results[1] = regset_has(&insn->defs, reg + 1)
                             ? result_of(flow, insn, has_memory ? memory : NULL, 1)
                             : untyped;
        }
        write_register(flow, insn, reg, results[count++ % 2]);
    }
    forget_guards(flow, insn);
}

static uint64_t join(uint64_t known, uint64_t more)
{
    union {
        uint64_t fact;
        struct contents contents;
    } to = {known}, from = {more};
    merge(&to.contents, from.contents);
    return to.fact;
}

static void visit(struct flow *flow, uint32_t index, struct stored_floats_list *stores)
{
    const struct function *function = flow->function;
    const struct sass_block *block = &function->cfg.blocks[index];
    flow->now.facts = flow->solver.at_start[index];
    flow->has_guard = (struct regset){0};
    for (uint32_t i = block->first; i < block->end; i++) {
        if (!sass_never_runs(&function->insns[i]))
            step(flow, &function->insns[i], stores);
    }
    register_flow_pass_on(&flow->solver, index, &flow->now.facts);
}

static void survey(struct flow *flow)
{
    const struct function *function = flow->function;
    for (uint32_t i = 0; i < function->count; i++) {
        const struct sass_insn *insn = &function->insns[i];
        flow->has_mma |= multiplies_matrices(insn);
        flow->has_integer_tensor_memory |= insn->op == OP_UTCIMMA;
        flow->copies_shared_out |= insn->op == OP_UTMASTG || insn->op == OP_UTMAREDG ||
                                   ((insn->op == OP_UBLKCP || insn->op == OP_UBLKRED) &&
                                    !sass_get(insn->word, BULK_TO_SHARED));
    }
}

static void solve(struct flow *flow)
{
    const struct sass_cfg *cfg = &flow->function->cfg;
    flow->has_memory_changed = true;
    for (bool has_visited = true; has_visited || flow->has_memory_changed;) {
        bool visits_all = flow->has_memory_changed;
        has_visited = flow->has_memory_changed = false;
        for (uint32_t b = 0; b < cfg->block_count; b++) {
            if (!cfg->blocks[b].reachable || !(visits_all || flow->solver.is_stale[b]))
                continue;
            flow->solver.is_stale[b] = false;
            visit(flow, b, NULL);
            has_visited = true;
        }
    }
}

bool float_flow_find_stores(const struct function *function, struct stored_floats_list *stores,
                            struct error *err)
{
    const struct sass_cfg *cfg = &function->cfg;
    struct flow flow = {.function = function};
    bool has_room = register_flow_init(&flow.solver, function, join);
    if (has_room) {
        survey(&flow);
        solve(&flow);
    }
    for (uint32_t b = 0; has_room && b < cfg->block_count; b++) {
        if (cfg->blocks[b].reachable)
            visit(&flow, b, stores);
    }
    register_flow_free(&flow.solver);
    return (has_room && !stores->failed) || fail_memory(err);
}
