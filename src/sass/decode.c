/* Finds a word's form and reads its operands as the form directs. */
#include "sass/decode.h"

#include "base/modes.h"
#include "base/util.h"
#include "sass/tables/index.h"

enum {
    GUARD_AT = 12,
    GUARD_NEGATE = 15,
    SCALE_REUSE = 51,
    ALL_PREDICATES = 0x7f,
};

static inline const struct sass_plan *find_plan(const struct sass_arch *arch, struct sass_word word)
{
    const struct sass_index *index = arch->index;
    unsigned opcode =
        (unsigned)sass_get(word, SASS_OPCODE) | (unsigned)sass_bit(word, OPCODE_HIGH_BIT) << 12;
    for (const struct sass_plan *plan = index->first[opcode]; plan; plan = plan->next) {
        if (sass_matches(word, &plan->when))
            return plan;
    }
    return NULL;
}

static inline unsigned register_number(struct sass_word word, const struct sass_file_form *file,
                                       unsigned at)
{
    return (unsigned)((at < 64 ? word.low : word.high) >> (at % 64)) & file->highest;
}

static void add_rest_of_run(struct regset *set, sass_reg first, unsigned end)
{
    for (unsigned reg = first + 1U; reg < end; reg++)
        regset_insert(set, (sass_reg)reg);
}

/* Adds `width` registers to `set` and returns the first. A run stops short of the zero register.
   The code has no branch for a run that starts there, since that branch could not be predicted. */
static inline sass_reg take_registers(const struct sass_file_form *file, unsigned number,
                                      unsigned width, struct regset *set)
{
    sass_reg first = file->registers[number];
    set->words[first / 64] |= (uint64_t)(number != file->highest) << (first % 64);
    if (width > 1)
        add_rest_of_run(set, first, (unsigned)min_u64(first + width, file->end));
    return first;
}

static inline sass_reg use_registers(struct sass_insn *insn, const struct sass_file_form *file,
                                     unsigned at, bool pair)
{
    return take_registers(file, register_number(insn->word, file, at), 1U + pair, &insn->uses);
}

static void read_uniform_part(struct sass_insn *insn, const struct sass_address_form *form,
                              struct sass_operand *operand)
{
    bool is_descriptor = sass_property(insn->word, form->uniform_is_descriptor);
    bool descriptor_follows = sass_property(insn->word, form->descriptor_follows);
    bool pair =
        is_descriptor || descriptor_follows || sass_property(insn->word, form->uniform_is_pair);
    sass_reg reg =
        use_registers(insn, &insn->arch->index->files[FILE_UNIFORM], form->uniform, pair);
    bool is_omitted = form->uniform_is_optional && reg == REG_URZ;

    if (is_descriptor)
        operand->descriptor = reg;
    else if (descriptor_follows)
        operand->descriptor = reg == REG_URZ ? reg : (sass_reg)(reg + 1);
    else if (form->descriptor_follows == NEVER && !is_omitted)
        operand->uniform = reg;
}

static uint64_t get_split(struct sass_word word, struct sass_field lower, struct sass_field upper)
{
    return sass_get_optional(word, lower) | sass_get_optional(word, upper) << lower.width;
}

static int32_t address_offset(struct sass_word word, const struct sass_address_form *form,
                              sass_reg base)
{
    bool is_unsigned =
        form->offset_is_unsigned || (form->lone_offset_is_unsigned && base == REG_RZ);
    if (is_unsigned || form->offset.width == 0)
        return (int32_t)(get_split(word, form->offset, form->offset_upper) << form->offset_shift);
    return (int32_t)(sass_get_signed(word, form->offset) * (1 << form->offset_shift));
}

static void read_address(struct sass_insn *insn, const struct sass_step *step,
                         struct sass_operand *operand)
{
    const struct sass_address_form *form = step->form.address;
    bool pair = sass_property(insn->word, form->base_is_pair);
    operand->width = pair ? 2 : 1;
    operand->bank = (uint8_t)sass_get_optional(insn->word, form->bank);
    if (form->base)
        operand->reg = use_registers(insn, &step->file, form->base, pair);
    if (form->uniform)
        read_uniform_part(insn, form, operand);
    operand->value = address_offset(insn->word, form, operand->reg);
}

/* P2R and R2P move the predicates in their mask, which could be any unless it is an immediate. */
static void read_predicates(struct sass_insn *insn, const struct sass_step *step,
                            struct sass_operand *operand)
{
    struct sass_field field = {step->form.at, step->form.bits};
    uint32_t mask = field.width ? (uint32_t)sass_get(insn->word, field) : ALL_PREDICATES;
    operand->reg = step->file.registers[0];
    operand->value = (int32_t)mask;
    for (unsigned i = 0; BIT(i) <= mask; i++) {
        if (mask & BIT(i))
            regset_insert(operand->written ? &insn->defs : &insn->uses, operand->reg + i);
    }
    if (operand->written && !field.width)
        insn->flags |= INSN_PARTIAL_WRITE;
}

static int64_t get_offset(struct sass_word word, const struct sass_offset_form *form)
{
    int64_t high = sass_get_signed(word, form->high) * (INT64_C(1) << form->low.width);
    return (high + (int64_t)sass_get_optional(word, form->low)) * (INT64_C(1) << form->shift);
}

/* Operands that are a number in the word, some of which are also facts about the instruction. */
static void read_number(struct sass_insn *insn, const struct sass_operand_form *form,
                        struct sass_operand *operand)
{
    uint64_t number = get_split(insn->word, SASS_FIELD(form->at, form->bits), form->upper);
    operand->value = (int32_t)number;

    if (form->slot == SLOT_SPECIAL_REGISTER && number == insn->arch->clock_register)
        insn->flags |= INSN_CLOCK_READ;
    else if (form->slot == SLOT_WAIT_SCOREBOARD && number < SASS_SCOREBOARDS)
        insn->depbar_scoreboard = (uint8_t)number;
    else if (form->slot == SLOT_WAIT_COUNT)
        insn->depbar_count = (uint8_t)number;
    else if (form->slot == SLOT_REGISTER_COUNT)
        insn->register_count = (uint16_t)number;
}

/* Returns whether the operand has an effect: RZ and PT have none, but !PT has. */
static inline bool read_register(struct sass_insn *insn, const struct sass_step *step,
                                 struct sass_operand *operand)
{
    unsigned number = register_number(insn->word, &step->file, step->form.at) ^ step->inversion;
    struct regset *const sets[] = {&insn->uses, &insn->defs};
    operand->reg = take_registers(&step->file, number, operand->width, sets[step->form.written]);
    return (number != step->file.highest) | operand->negated;
}

/* A predicate that decides whether the instruction branches, or whether it writes. */
static bool read_condition(struct sass_insn *insn, const struct sass_step *step,
                           struct sass_operand *operand)
{
    if (!read_register(insn, step, operand))
        return false;
    if (step->form.slot == SLOT_GATE) {
        insn->flags |= INSN_PARTIAL_WRITE;
    } else if (insn->flow != FLOW_NEXT) {
        insn->condition = (struct sass_predicate){operand->reg, operand->negated};
        insn->flags |= INSN_CONDITIONAL;
    }
    return true;
}

/* A source whose number is not simply the value of one field. */
static void read_indirect_register(struct sass_insn *insn, const struct sass_step *step,
                                   struct sass_operand *operand)
{
    const struct sass_operand_form *form = &step->form;
    uint64_t number = get_split(insn->word, SASS_FIELD(form->at, form->bits), form->upper);
    if (form->slot == SLOT_NEXT_DESCRIPTOR && number != step->file.highest)
        number++;
    operand->reg = take_registers(&step->file, (unsigned)number, operand->width, &insn->uses);
}

/* Returns false if the operand is optional and absent. */
static bool read_other(struct sass_insn *insn, const struct sass_step *step,
                       struct sass_operand *operand)
{
    switch (step->form.slot) {
    case SLOT_CONDITION:
    case SLOT_GATE:
        return read_condition(insn, step, operand);
    case SLOT_CONSTANT:
    case SLOT_ADDRESS:
        read_address(insn, step, operand);
        return true;
    case SLOT_SPLIT_REGISTER:
    case SLOT_NEXT_DESCRIPTOR:
        read_indirect_register(insn, step, operand);
        return true;
    case SLOT_PREDICATES:
        read_predicates(insn, step, operand);
        return true;
    case SLOT_TARGET:
        insn->offset = get_offset(insn->word, &insn->arch->offsets[insn->form->offset_layout]);
        operand->value = (int32_t)insn->offset;
        return true;
    default:
        read_number(insn, &step->form, operand);
        return operand->value != 0;
    }
}

static bool read_operands(struct sass_insn *insn, const struct sass_plan *plan)
{
    struct sass_word word = insn->word;
    unsigned data_width = plan->form->size ? (unsigned)divide_up(plan->form->size(word), 4) : 1;
    struct sass_operand *operand = insn->operands;

    for (const struct sass_step *step = plan->steps; step < plan->steps_end; step++) {
        *operand = step->start;
        if (step->varies) {
            if (!sass_matches(word, &step->when))
                continue;
            if (step->form.width_of)
                operand->width = (uint8_t)step->form.width_of(word);
            else if (step->form.is_data)
                operand->width = (uint8_t)data_width;
            if (operand->width == 0)
                return false;
        }
        operand->negated = (word.low & step->negate.low) | (word.high & step->negate.high);
        bool says_something = step->form.slot == SLOT_REGISTER ? read_register(insn, step, operand)
                                                               : read_other(insn, step, operand);
        operand += says_something | !step->form.optional;
    }
    insn->operand_count = (uint8_t)(operand - insn->operands);
    return data_width > 0 && !regset_has(&insn->uses, REG_ABSENT) &&
           !regset_has(&insn->defs, REG_ABSENT);
}

static uint8_t latency_of(const struct sass_insn *insn)
{
    if (insn->form->flags & (INSN_ASYNC | INSN_WGMMA))
        return 0;
    const struct sass_latency *latency = &insn->arch->latencies[insn->form->pipe];
    bool writes_predicate = insn->defs.words[REG_P0 / 64] >> (REG_P0 % 64);
    return writes_predicate ? latency->predicates : latency->registers;
}

/* Operands past `operand_count` are left as they were. */
static void start(const struct sass_arch *arch, struct sass_word word, const struct sass_form *form,
                  struct sass_insn *insn)
{
    insn->word = word;
    insn->arch = arch;
    insn->form = form;
    insn->uses = (struct regset){0};
    insn->defs = (struct regset){0};
    insn->offset = 0;
    insn->op = form->op;
    insn->flags = 0;
    insn->flow = form->flow;
    insn->offset_kind = form->offset_kind;
    insn->guard = (struct sass_predicate){REG_PT, false};
    insn->condition = (struct sass_predicate){REG_PT, false};
    insn->latency = 0;
    insn->categories = form->categories;
    insn->depbar_scoreboard = SASS_NO_SCOREBOARD;
    insn->depbar_count = 0;
    insn->register_count = 0;
    insn->operand_count = 0;
}

bool sass_decode(const struct sass_arch *arch, struct sass_word word, struct sass_insn *insn)
{
    static const struct sass_form unknown = {.op = OP_UNKNOWN};
    const struct sass_plan *plan = find_plan(arch, word);
    if (plan) {
        start(arch, word, plan->form, insn);
        insn->flags = plan->flags;
        insn->guard.reg = use_registers(insn, &plan->guard, GUARD_AT, false);
        insn->guard.negated = sass_bit(word, GUARD_NEGATE);
        if (read_operands(insn, plan)) {
            insn->latency = latency_of(insn);
            return true;
        }
    }
    start(arch, word, &unknown, insn);
    return false;
}

bool sass_set_offset(const struct sass_arch *arch, struct sass_word *word, int64_t offset)
{
    const struct sass_plan *plan = find_plan(arch, *word);
    if (!plan || plan->form->offset_kind == OFFSET_NONE)
        return false;

    const struct sass_offset_form *layout = &arch->offsets[plan->form->offset_layout];
    struct sass_word changed = *word;
    uint64_t steps = (uint64_t)offset >> layout->shift;
    if (layout->low.width)
        sass_set(&changed, layout->low, steps);
    sass_set(&changed, layout->high, steps >> layout->low.width);
    if (get_offset(changed, layout) != offset)
        return false;
    *word = changed;
    return true;
}

bool sass_clear_reuse(const struct sass_insn *insn, struct sass_word *word)
{
    struct sass_word before = *word;
    sass_set(word, SASS_REUSE, 0);
    if (insn->flags & INSN_SCALED)
        sass_set(word, SASS_FIELD(SCALE_REUSE, 1), 0);
    return word->low != before.low || word->high != before.high;
}

#define OP_NAME(name) [OP_##name] = #name,

const char *sass_op_name(enum sass_op op)
{
    static const char *const names[OP_COUNT] = {[OP_UNKNOWN] = "UNKNOWN", SASS_OPS(OP_NAME)};
    return names[op];
}
