/* The GPU generations that have tables, and the index of each from opcode to forms. */
#include "sass/tables/shorthand.h"

#include <assert.h>
#include <pthread.h>

static const struct sass_table *const hopper_tables[] = {
    &sass_integer_forms,
    &sass_float_forms,
    &sass_memory_forms,
    &sass_mma_forms,
    &sass_texture_forms,
    &sass_control_forms,
    NULL,
};

static struct sass_index hopper_index;

static const struct sass_arch architectures[] = {
    {
        .sm = 90,
        .nvdisasm_name = "SM90a",
        .register_bits = {[FILE_GENERAL] = 8,
                          [FILE_PREDICATE] = 3,
                          [FILE_UNIFORM] = 6,
                          [FILE_UNIFORM_PREDICATE] = 3},
        .clock_register = 0x50,
        .offsets = {[LAYOUT_BRANCH] = {.low = {16, 8}, .high = {34, 48}, .shift = 2},
                    [LAYOUT_BSSY] = {.high = {34, 30}, .shift = 2},
                    [LAYOUT_LEPC] = {.high = {24, 58}}},
        .latencies = {[PIPE_ALU] = {.registers = 8, .predicates = 14},
                      [PIPE_UNIFORM] = {.registers = 13, .predicates = 14},
                      [PIPE_TO_UNIFORM] = {.registers = 15, .predicates = 15},
                      [PIPE_FP64] = {.registers = 12, .predicates = 18},
                      [PIPE_SPECIAL_REGISTER] = {.registers = 15, .predicates = 15},
                      [PIPE_MMA] = {.registers = 36, .predicates = 36}},
        .tables = hopper_tables,
        .index = &hopper_index,
    },
};

enum {
    MAX_OPCODES_OF_FORM = SOURCES_COUNT,
};

static size_t opcodes_of(const struct sass_form *form, unsigned opcodes[MAX_OPCODES_OF_FORM])
{
    size_t count = 0;
    for (unsigned sources = 0; sources < SOURCES_COUNT; sources++) {
        if (form->sources & BIT(sources))
            opcodes[count++] = form->opcodes[0] | sources << OPCODE_SOURCES_SHIFT;
    }
    for (size_t i = 0; !form->sources && i < FORM_MAX_OPCODES && form->opcodes[i]; i++)
        opcodes[count++] = form->opcodes[i];
    return count;
}

static void index_insert(struct sass_index *index, unsigned opcode, const struct sass_form *form)
{
    size_t place = index->first[opcode + 1];
    assert(index->first[OPCODE_COUNT] < INDEX_CAPACITY);
    for (size_t i = index->first[OPCODE_COUNT]; i > place; i--)
        index->forms[i] = index->forms[i - 1];
    index->forms[place] = form;
    for (size_t later = opcode + 1; later <= OPCODE_COUNT; later++)
        index->first[later]++;
}

static void index_add_table(struct sass_index *index, const struct sass_table *table)
{
    for (size_t row = 0; row < table->count; row++) {
        unsigned opcodes[MAX_OPCODES_OF_FORM];
        size_t count = opcodes_of(&table->forms[row], opcodes);
        for (size_t i = 0; i < count; i++)
            index_insert(index, opcodes[i], &table->forms[row]);
    }
}

static void build_indexes(void)
{
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        for (const struct sass_table *const *table = architectures[i].tables; *table; table++)
            index_add_table(architectures[i].index, *table);
    }
}

const struct sass_arch *sass_arch_find(unsigned sm)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, build_indexes);

    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        if (architectures[i].sm == sm)
            return &architectures[i];
    }
    return NULL;
}
