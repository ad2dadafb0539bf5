#include "sass/tables/index.h"

#include "base/modes.h"

#include <assert.h>
#include <pthread.h>

enum {
    WIDE_SOURCE_AT = 32,
    WIDE_SOURCE_NEGATE = 63,
    NARROW_SOURCE_AT = 64,
    PREDICATE_MASK_BITS = 7,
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

/* What bits 32-63 of an arithmetic instruction hold, and whether that is its B or its C. */
static const struct wide_source {
    enum sass_slot slot;
    bool is_c;
    enum sass_file file;
    const struct sass_address_form *address;
} wide_sources[SOURCES_COUNT] = {
    [SOURCES_REGISTERS] = {.slot = SLOT_REGISTER},
    [SOURCES_IMMEDIATE_B] = {.slot = SLOT_IMMEDIATE},
    [SOURCES_IMMEDIATE_C] = {.slot = SLOT_IMMEDIATE, .is_c = true},
    [SOURCES_CONSTANT_B] = {.slot = SLOT_CONSTANT, .address = &constant_source},
    [SOURCES_CONSTANT_C] = {.slot = SLOT_CONSTANT, .address = &constant_source, .is_c = true},
    [SOURCES_BINDLESS_B] = {.slot = SLOT_CONSTANT, .address = &bindless_source},
    [SOURCES_BINDLESS_C] = {.slot = SLOT_CONSTANT, .address = &bindless_source, .is_c = true},
    [SOURCES_UNIFORM_B] = {.slot = SLOT_REGISTER, .file = FILE_UNIFORM},
    [SOURCES_UNIFORM_C] = {.slot = SLOT_REGISTER, .file = FILE_UNIFORM, .is_c = true},
    [SOURCES_ALL_UNIFORM] = {.slot = SLOT_REGISTER},
    [SOURCES_ALL_UNIFORM_IMMEDIATE_B] = {.slot = SLOT_IMMEDIATE},
    [SOURCES_ALL_UNIFORM_IMMEDIATE_C] = {.slot = SLOT_IMMEDIATE, .is_c = true},
};

static const struct {
    enum sass_operand_kind kind;
    enum sass_other other;
} slot_kinds[SLOT_COUNT] = {
    [SLOT_REGISTER] = {.kind = OPERAND_REGISTER},
    [SLOT_CONDITION] = {.kind = OPERAND_REGISTER},
    [SLOT_GATE] = {.kind = OPERAND_REGISTER},
    [SLOT_DESCRIPTOR] = {.kind = OPERAND_DESCRIPTOR},
    [SLOT_SPLIT_REGISTER] = {.kind = OPERAND_REGISTER},
    [SLOT_NEXT_DESCRIPTOR] = {.kind = OPERAND_DESCRIPTOR},
    [SLOT_IMMEDIATE] = {.kind = OPERAND_IMMEDIATE},
    [SLOT_WAIT_COUNT] = {.kind = OPERAND_IMMEDIATE},
    [SLOT_REGISTER_COUNT] = {.kind = OPERAND_IMMEDIATE},
    [SLOT_CONSTANT] = {.kind = OPERAND_CONSTANT},
    [SLOT_ADDRESS] = {.kind = OPERAND_ADDRESS},
    [SLOT_PREDICATES] = {OPERAND_OTHER, OTHER_PREDICATES},
    [SLOT_SPECIAL_REGISTER] = {OPERAND_OTHER, OTHER_SPECIAL_REGISTER},
    [SLOT_BARRIER] = {OPERAND_OTHER, OTHER_BARRIER},
    [SLOT_TARGET] = {OPERAND_OTHER, OTHER_TARGET},
    [SLOT_WAIT_SCOREBOARD] = {OPERAND_OTHER, OTHER_SCOREBOARD},
};

static void place_wide(struct sass_operand_form *operand, const struct wide_source *wide)
{
    bool can_negate = operand->negate != NEVER && wide->slot != SLOT_IMMEDIATE;
    operand->slot = wide->slot;
    operand->file = wide->file;
    operand->address = wide->address;
    operand->at = WIDE_SOURCE_AT;
    operand->bits = 32;
    operand->negate = can_negate ? WIDE_SOURCE_NEGATE : NEVER;
}

static struct sass_operand_form place_sources(struct sass_operand_form operand, unsigned opcode)
{
    const struct wide_source *wide = &wide_sources[opcode >> OPCODE_SOURCES_SHIFT];
    enum sass_slot wide_slot = wide->is_c ? SLOT_SOURCE_C : SLOT_SOURCE_B;

    if (operand.slot == wide_slot || operand.slot == SLOT_SOURCE_LAST) {
        place_wide(&operand, wide);
    } else if (operand.slot == SLOT_SOURCE_B || operand.slot == SLOT_SOURCE_C) {
        operand.slot = SLOT_REGISTER;
        operand.at = NARROW_SOURCE_AT;
    } else if (operand.slot == SLOT_PREDICATES && wide->slot == SLOT_IMMEDIATE) {
        operand.at = WIDE_SOURCE_AT;
        operand.bits = PREDICATE_MASK_BITS;
    }
    return operand;
}

static void add_test(struct sass_pattern *pattern, struct sass_test test)
{
    if (test.field.width) {
        sass_set(&pattern->mask, test.field, UINT64_MAX);
        sass_set(&pattern->value, test.field, test.value);
    }
}

static struct sass_file_form file_in(const struct sass_index *index, const struct sass_form *form,
                                     enum sass_file file)
{
    return index->files[form->uniform ? file | FILE_UNIFORM : file];
}

static void add_step(struct sass_index *index, const struct sass_form *form,
                     struct sass_operand_form operand)
{
    assert(index->step_count < INDEX_MAX_STEPS);
    struct sass_step *step = &index->steps[index->step_count++];
    step->start = (struct sass_operand){
        .kind = slot_kinds[operand.slot].kind,
        .other = slot_kinds[operand.slot].other,
        .group = operand.group,
        .width = operand.width ? operand.width : 1,
        .written = operand.written,
        .is_data = operand.is_data,
        .reg = REG_RZ,
        .uniform = REG_END,
        .descriptor = REG_END,
    };
    step->file = file_in(index, form, operand.file);
    step->inversion = operand.inverted ? step->file.highest : 0;
    step->varies = operand.when.field.width || operand.is_data || operand.width_of;
    if (operand.negate != NEVER)
        sass_set(&step->negate, SASS_FIELD(operand.negate, 1), 1);
    add_test(&step->when, operand.when);
    step->form = operand;
    if (operand.slot == SLOT_DESCRIPTOR)
        step->form.slot = SLOT_REGISTER;
}

static bool is_among(const struct sass_arch *arch, uint16_t only_on)
{
    return !only_on || only_on & arch->generation;
}

/* The new plan goes ahead of the opcode's other plans. */
static void add_plan(const struct sass_arch *arch, const struct sass_form *form, unsigned opcode)
{
    struct sass_index *index = arch->index;
    assert(index->plan_count < INDEX_MAX_PLANS);
    struct sass_plan *plan = &index->plans[index->plan_count++];
    plan->form = form;
    plan->flags = form->flags | (form->async_on & arch->generation ? INSN_ASYNC : 0);
    plan->guard =
        file_in(index, form, form->uniform_guard ? FILE_UNIFORM_PREDICATE : FILE_PREDICATE);
    for (size_t i = 0; i < FORM_MAX_TESTS; i++)
        add_test(&plan->when, form->when[i]);

    plan->steps = &index->steps[index->step_count];
    for (size_t i = 0; form->operands[i].slot != SLOT_END; i++) {
        if (is_among(arch, form->operands[i].only_on))
            add_step(index, form, place_sources(form->operands[i], opcode));
    }
    plan->steps_end = &index->steps[index->step_count];

    plan->next = index->first[opcode];
    index->first[opcode] = plan;
}

static void add_form(const struct sass_arch *arch, const struct sass_form *form)
{
    if (!is_among(arch, form->only_on))
        return;
    for (unsigned sources = 0; sources < SOURCES_COUNT; sources++) {
        if (form->sources & ~arch->absent_sources & BIT(sources))
            add_plan(arch, form, form->opcodes[0] | sources << OPCODE_SOURCES_SHIFT);
    }
    for (size_t i = 0; !form->sources && i < FORM_MAX_OPCODES && form->opcodes[i]; i++)
        add_plan(arch, form, form->opcodes[i]);
}

static void describe_file(struct sass_index *index, enum sass_file file, unsigned bits,
                          unsigned count)
{
    static const sass_reg firsts[FILE_COUNT] = {REG_R0, REG_P0, REG_UR0, REG_UP0};
    static const sass_reg constants[FILE_COUNT] = {REG_RZ, REG_PT, REG_URZ, REG_UPT};
    sass_reg *registers = index->registers[file];
    unsigned highest = BIT(bits) - 1;
    for (unsigned number = 0; number < highest; number++)
        registers[number] = number < count ? (sass_reg)(firsts[file] + number) : REG_ABSENT;
    registers[highest] = constants[file];

    sass_reg end = count < highest ? REG_ABSENT + 1 : (sass_reg)(firsts[file] + count);
    index->files[file] = (struct sass_file_form){registers, end, (uint8_t)highest};
}

static void build(const struct sass_arch *arch)
{
    describe_file(arch->index, FILE_GENERAL, 8, REG_RZ - REG_R0);
    describe_file(arch->index, FILE_PREDICATE, 3, REG_PT - REG_P0);
    describe_file(arch->index, FILE_UNIFORM, arch->uniform_register_bits,
                  arch->uniform_register_count);
    describe_file(arch->index, FILE_UNIFORM_PREDICATE, 3, REG_UPT - REG_UP0);

    /* The tables are added last to first, so that an opcode's first form heads its list. */
    size_t table_count = 0;
    while (arch->tables[table_count])
        table_count++;
    while (table_count-- > 0) {
        const struct sass_table *table = arch->tables[table_count];
        for (size_t row = table->count; row-- > 0;)
            add_form(arch, &table->forms[row]);
    }
}

void sass_index_prepare(const struct sass_arch *arch)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (atomic_load_explicit(&arch->index->is_built, memory_order_acquire))
        return;
    pthread_mutex_lock(&lock);
    if (!atomic_load_explicit(&arch->index->is_built, memory_order_relaxed))
        build(arch);
    atomic_store_explicit(&arch->index->is_built, true, memory_order_release);
    pthread_mutex_unlock(&lock);
}
