/* Finds a word's form and reads its operands as the form directs. */
#include "sass/decode.h"

#include "base/modes.h"
#include "base/util.h"
#include "sass/tables/form.h"

enum {
    WIDE_SOURCE_AT = 32,
    WIDE_SOURCE_NEGATE = 63,
    NARROW_SOURCE_AT = 64,
    GUARD_AT = 12,
    GUARD_NEGATE = 15,
    ALL_PREDICATES = 0x7f,
};

static const struct {
    sass_reg first;
    sass_reg constant;
} files[FILE_COUNT] = {
    [FILE_GENERAL] = {REG_R0, REG_RZ},
    [FILE_PREDICATE] = {REG_P0, REG_PT},
    [FILE_UNIFORM] = {REG_UR0, REG_URZ},
    [FILE_UNIFORM_PREDICATE] = {REG_UP0, REG_UPT},
};

/* What bits 32-63 of an arithmetic instruction hold. */
enum source_kind {
    SOURCE_REGISTER,
    SOURCE_UNIFORM,
    SOURCE_IMMEDIATE,
    SOURCE_CONSTANT,
    SOURCE_BINDLESS,
};

static const struct source_layout {
    uint8_t kind;
    bool is_c;
} source_layouts[SOURCES_COUNT] = {
    [SOURCES_REGISTERS] = {SOURCE_REGISTER, false},
    [SOURCES_IMMEDIATE_B] = {SOURCE_IMMEDIATE, false},
    [SOURCES_IMMEDIATE_C] = {SOURCE_IMMEDIATE, true},
    [SOURCES_CONSTANT_B] = {SOURCE_CONSTANT, false},
    [SOURCES_CONSTANT_C] = {SOURCE_CONSTANT, true},
    [SOURCES_BINDLESS_B] = {SOURCE_BINDLESS, false},
    [SOURCES_BINDLESS_C] = {SOURCE_BINDLESS, true},
    [SOURCES_UNIFORM_B] = {SOURCE_UNIFORM, false},
    [SOURCES_UNIFORM_C] = {SOURCE_UNIFORM, true},
    [SOURCES_ALL_UNIFORM] = {SOURCE_REGISTER, false},
    [SOURCES_ALL_UNIFORM_IMMEDIATE_B] = {SOURCE_IMMEDIATE, false},
    [SOURCES_ALL_UNIFORM_IMMEDIATE_C] = {SOURCE_IMMEDIATE, true},
};

static const struct sass_address_form constant_source = {
    .bank = {54, 5},
    .offset = {40, 14},
    .offset_shift = 2,
};
static const struct sass_address_form bindless_source = {
    .uniform = WIDE_SOURCE_AT,
    .uniform_is_pair = ALWAYS,
    .offset = {40, 14},
    .offset_shift = 2,
    .offset_is_unsigned = true,
};

/* One instruction on its way. */
struct decoder {
    struct sass_word word;
    const struct sass_arch *arch;
    struct sass_insn *insn;
    struct source_layout sources;
    unsigned datapath; /* FILE_UNIFORM turns the general files into the uniform ones */
    unsigned data_width;
};

static unsigned opcode_of(struct sass_word word)
{
    return (unsigned)sass_get(word, SASS_OPCODE) | (unsigned)sass_bit(word, OPCODE_HIGH_BIT) << 12;
}

static bool form_fits(const struct sass_form *form, struct sass_word word)
{
    for (size_t i = 0; i < FORM_MAX_TESTS && form->when[i].field.width; i++) {
        if (!sass_test_holds(word, form->when[i]))
            return false;
    }
    return true;
}

static const struct sass_form *find_form(const struct sass_arch *arch, struct sass_word word)
{
    const struct sass_index *index = arch->index;
    unsigned opcode = opcode_of(word);
    for (size_t i = index->first[opcode]; i < index->first[opcode + 1]; i++) {
        if (form_fits(index->forms[i], word))
            return index->forms[i];
    }
    return NULL;
}

/* Reads a register's number and adds `width` registers from it to `set`. A run stops short of the
   zero register, as the hardware's does. */
static inline sass_reg take_registers(const struct decoder *decoder, unsigned file, unsigned at,
                                      bool inverted, unsigned width, struct regset *set)
{
    file |= decoder->datapath;
    unsigned highest = (1U << decoder->arch->register_bits[file]) - 1;
    uint64_t half = at < 64 ? decoder->word.low : decoder->word.high;
    unsigned number = ((unsigned)(half >> (at % 64)) ^ (inverted ? highest : 0)) & highest;
    if (number == highest)
        return files[file].constant;

    sass_reg first = (sass_reg)(files[file].first + number);
    regset_insert(set, first);
    for (unsigned i = 1; i < width && number + i < highest; i++)
        regset_insert(set, (sass_reg)(first + i));
    return first;
}

static inline void read_register(const struct decoder *decoder, unsigned file, unsigned at,
                                 bool inverted, struct sass_operand *operand)
{
    struct regset *set = operand->written ? &decoder->insn->defs : &decoder->insn->uses;
    operand->reg = take_registers(decoder, file, at, inverted, operand->width, set);
}

static sass_reg use_registers(const struct decoder *decoder, unsigned file, unsigned at, bool pair)
{
    return take_registers(decoder, file, at, false, pair ? 2 : 1, &decoder->insn->uses);
}

static void read_uniform_part(const struct decoder *decoder, const struct sass_address_form *form,
                              struct sass_operand *operand)
{
    struct sass_word word = decoder->word;
    bool is_descriptor = sass_property(word, form->uniform_is_descriptor);
    bool descriptor_follows = sass_property(word, form->descriptor_follows);
    bool pair = is_descriptor || descriptor_follows || sass_property(word, form->uniform_is_pair);
    sass_reg reg = use_registers(decoder, FILE_UNIFORM, form->uniform, pair);

    bool is_omitted = form->uniform_is_optional && reg == REG_URZ;
    if (is_descriptor)
        operand->descriptor = reg;
    else if (descriptor_follows)
        operand->descriptor = reg == REG_URZ ? reg : (sass_reg)(reg + 1);
    else if (form->descriptor_follows == NEVER && !is_omitted)
        operand->uniform = reg;
}

static void read_address(const struct decoder *decoder, const struct sass_address_form *form,
                         struct sass_operand *operand)
{
    bool pair = sass_property(decoder->word, form->base_is_pair);
    operand->width = pair ? 2 : 1;
    operand->reg = form->base ? use_registers(decoder, FILE_GENERAL, form->base, pair) : REG_RZ;
    int64_t offset = form->offset_is_unsigned ? (int64_t)sass_get(decoder->word, form->offset)
                                              : sass_get_signed(decoder->word, form->offset);
    operand->value = (int32_t)(offset * (1 << form->offset_shift));
    operand->bank = (uint8_t)sass_get_optional(decoder->word, form->bank);
    if (form->uniform)
        read_uniform_part(decoder, form, operand);
}

static void read_wide_source(const struct decoder *decoder, const struct sass_operand_form *form,
                             struct sass_operand *operand)
{
    enum source_kind kind = decoder->sources.kind;
    if (kind == SOURCE_IMMEDIATE) {
        operand->kind = OPERAND_IMMEDIATE;
        operand->value = (int32_t)sass_get_signed(decoder->word, SASS_FIELD(WIDE_SOURCE_AT, 32));
        return;
    }

    operand->negated = form->negate != NEVER && sass_bit(decoder->word, WIDE_SOURCE_NEGATE);
    if (kind == SOURCE_REGISTER || kind == SOURCE_UNIFORM) {
        unsigned file = kind == SOURCE_UNIFORM ? FILE_UNIFORM : FILE_GENERAL;
        read_register(decoder, file, WIDE_SOURCE_AT, false, operand);
    } else {
        operand->kind = OPERAND_CONSTANT;
        read_address(decoder, kind == SOURCE_CONSTANT ? &constant_source : &bindless_source,
                     operand);
    }
}

static void read_source(const struct decoder *decoder, const struct sass_operand_form *form,
                        struct sass_operand *operand)
{
    if (form->slot == SLOT_SOURCE_LAST || (form->slot == SLOT_SOURCE_C) == decoder->sources.is_c) {
        read_wide_source(decoder, form, operand);
    } else {
        operand->negated = sass_property(decoder->word, form->negate);
        read_register(decoder, FILE_GENERAL, NARROW_SOURCE_AT, false, operand);
    }
}

/* P2R and R2P move the predicates in their mask, which could be any unless it is an immediate. */
static void read_predicates(const struct decoder *decoder, struct sass_operand *operand)
{
    struct sass_insn *insn = decoder->insn;
    bool mask_is_known = decoder->sources.kind == SOURCE_IMMEDIATE;
    uint64_t mask = sass_get(decoder->word, SASS_FIELD(WIDE_SOURCE_AT, 7));

    operand->reg = files[FILE_PREDICATE | decoder->datapath].first;
    operand->value = mask_is_known ? (int32_t)mask : ALL_PREDICATES;
    for (unsigned i = 0; BIT(i) <= (uint32_t)operand->value; i++) {
        if ((uint32_t)operand->value & BIT(i))
            regset_insert(operand->written ? &insn->defs : &insn->uses, operand->reg + i);
    }
    if (operand->written && !mask_is_known)
        insn->flags |= INSN_PARTIAL_WRITE;
}

static int64_t get_offset(struct sass_word word, const struct sass_offset_form *form)
{
    int64_t high = sass_get_signed(word, form->high) * (INT64_C(1) << form->low.width);
    return (high + (int64_t)sass_get_optional(word, form->low)) * (INT64_C(1) << form->shift);
}

static void set_other(struct sass_operand *operand, enum sass_other other)
{
    operand->kind = OPERAND_OTHER;
    operand->other = other;
}

/* Operands that are a number in the word, some of which are also facts about the instruction. */
static void read_number(const struct decoder *decoder, const struct sass_operand_form *form,
                        struct sass_operand *operand)
{
    struct sass_insn *insn = decoder->insn;
    uint64_t number = sass_get(decoder->word, SASS_FIELD(form->at, form->bits)) |
                      sass_get_optional(decoder->word, form->upper) << form->bits;
    operand->kind = OPERAND_IMMEDIATE;
    operand->value = (int32_t)number;

    switch (form->slot) {
    case SLOT_SPECIAL_REGISTER:
        set_other(operand, OTHER_SPECIAL_REGISTER);
        if (number == decoder->arch->clock_register)
            insn->flags |= INSN_CLOCK_READ;
        break;
    case SLOT_BARRIER:
        set_other(operand, OTHER_BARRIER);
        break;
    case SLOT_WAIT_SCOREBOARD:
        set_other(operand, OTHER_SCOREBOARD);
        insn->depbar_scoreboard = number < SASS_SCOREBOARDS ? (uint8_t)number : SASS_NO_SCOREBOARD;
        break;
    case SLOT_WAIT_COUNT:
        insn->depbar_count = (uint8_t)number;
        break;
    case SLOT_REGISTER_COUNT:
        insn->register_count = (uint16_t)number;
        break;
    default:
        break;
    }
}

static bool is_blank(const struct sass_operand *operand)
{
    return reg_is_constant(operand->reg) && !operand->negated && operand->value == 0;
}

static void read_condition(const struct decoder *decoder, const struct sass_operand *operand)
{
    struct sass_insn *insn = decoder->insn;
    if (insn->flow != FLOW_NEXT && !is_blank(operand)) {
        insn->condition = (struct sass_predicate){operand->reg, operand->negated};
        insn->flags |= INSN_CONDITIONAL;
    }
}

static void read_operand(const struct decoder *decoder, const struct sass_operand_form *form,
                         struct sass_operand *operand)
{
    struct sass_insn *insn = decoder->insn;
    if (form->slot == SLOT_REGISTER || form->slot == SLOT_CONDITION) {
        operand->negated = sass_property(decoder->word, form->negate);
        read_register(decoder, form->file, form->at, form->inverted, operand);
        if (form->slot == SLOT_CONDITION)
            read_condition(decoder, operand);
        if (form->gates_write && !is_blank(operand))
            insn->flags |= INSN_PARTIAL_WRITE;
        return;
    }

    switch (form->slot) {
    case SLOT_SOURCE_B:
    case SLOT_SOURCE_C:
    case SLOT_SOURCE_LAST:
        read_source(decoder, form, operand);
        break;
    case SLOT_DESCRIPTOR:
        operand->kind = OPERAND_DESCRIPTOR;
        read_register(decoder, form->file, form->at, false, operand);
        break;
    case SLOT_CONSTANT:
    case SLOT_ADDRESS:
        operand->kind = form->slot == SLOT_CONSTANT ? OPERAND_CONSTANT : OPERAND_ADDRESS;
        read_address(decoder, form->address, operand);
        break;
    case SLOT_PREDICATES:
        set_other(operand, OTHER_PREDICATES);
        read_predicates(decoder, operand);
        break;
    case SLOT_TARGET:
        set_other(operand, OTHER_TARGET);
        insn->offset =
            get_offset(decoder->word, &decoder->arch->offsets[insn->form->offset_layout]);
        operand->value = (int32_t)insn->offset;
        break;
    default:
        read_number(decoder, form, operand);
        break;
    }
}

static unsigned width_of(const struct decoder *decoder, const struct sass_operand_form *form)
{
    if (form->width_of)
        return form->width_of(decoder->word);
    if (form->is_data)
        return decoder->data_width;
    return form->width ? form->width : 1;
}

static bool read_operands(const struct decoder *decoder, const struct sass_operand_form *form)
{
    struct sass_insn *insn = decoder->insn;
    unsigned count = 0;
    for (; form->slot != SLOT_END; form++) {
        if (!sass_test_holds(decoder->word, form->when))
            continue;
        unsigned width = width_of(decoder, form);
        if (width == 0)
            return false;

        struct sass_operand *operand = &insn->operands[count];
        *operand = (struct sass_operand){
            .kind = OPERAND_REGISTER,
            .width = (uint8_t)width,
            .written = form->written,
            .is_data = form->is_data,
            .reg = REG_RZ,
            .uniform = REG_END,
            .descriptor = REG_END,
        };
        read_operand(decoder, form, operand);
        count += !(form->optional && is_blank(operand));
    }
    insn->operand_count = (uint8_t)count;
    return true;
}

static uint8_t latency_of(const struct sass_insn *insn)
{
    if (insn->flags & (INSN_ASYNC | INSN_WGMMA))
        return 0;
    const struct sass_latency *latency = &insn->arch->latencies[insn->form->pipe];
    return regset_next(&insn->defs, REG_P0) < REG_END ? latency->predicates : latency->registers;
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
    insn->flags = form->flags;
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

static bool decode_as(const struct sass_arch *arch, struct sass_word word,
                      const struct sass_form *form, struct sass_insn *insn)
{
    struct decoder decoder = {
        .word = word,
        .arch = arch,
        .insn = insn,
        .sources = source_layouts[opcode_of(word) >> OPCODE_SOURCES_SHIFT],
        .datapath = form->uniform ? FILE_UNIFORM : FILE_GENERAL,
        .data_width = form->size ? (unsigned)divide_up(form->size(word), 4) : 1,
    };

    start(arch, word, form, insn);
    insn->guard.reg = use_registers(&decoder, FILE_PREDICATE, GUARD_AT, false);
    insn->guard.negated = sass_bit(word, GUARD_NEGATE);
    if (decoder.data_width == 0 || !read_operands(&decoder, form->operands))
        return false;
    insn->latency = latency_of(insn);
    return true;
}

bool sass_decode(const struct sass_arch *arch, struct sass_word word, struct sass_insn *insn)
{
    static const struct sass_form unknown = {.op = OP_UNKNOWN};
    const struct sass_form *form = find_form(arch, word);
    if (form && decode_as(arch, word, form, insn))
        return true;
    start(arch, word, &unknown, insn);
    return false;
}

bool sass_set_offset(const struct sass_arch *arch, struct sass_word *word, int64_t offset)
{
    const struct sass_form *form = find_form(arch, *word);
    if (!form || form->offset_kind == OFFSET_NONE)
        return false;

    const struct sass_offset_form *layout = &arch->offsets[form->offset_layout];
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

#define OP_NAME(name) [OP_##name] = #name,

const char *sass_op_name(enum sass_op op)
{
    static const char *const names[OP_COUNT] = {[OP_UNKNOWN] = "UNKNOWN", SASS_OPS(OP_NAME)};
    return names[op];
}
