/* The GPU generations that have tables. */
#include "sass/tables/index.h"
#include "sass/tables/shorthand.h"

static const struct sass_table *const hopper_tables[] = {
    &sass_integer_forms,
    &sass_float_forms,
    &sass_memory_forms,
    &sass_mma_forms,
    &sass_texture_forms,
    &sass_control_forms,
    NULL,
};

static const struct sass_table *const blackwell_tables[] = {
    &sass_blackwell_integer_forms,
    &sass_blackwell_float_forms,
    &sass_blackwell_memory_forms,
    &sass_tensor_memory_forms,
    &sass_integer_forms,
    &sass_float_forms,
    &sass_memory_forms,
    &sass_mma_forms,
    &sass_texture_forms,
    &sass_control_forms,
    NULL,
};

static struct sass_index hopper_index;

/* clang-format off */
#define BEFORE_HOPPER(number, mma) { \
    .sm = (number), \
    .nvdisasm_name = "SM" #number, \
    .generation = SM_##number, \
    .uniform_register_bits = 6, \
    .uniform_register_count = 63, \
    .clock_register = 0x50, \
    .offsets = {[LAYOUT_BRANCH] = {.high = {34, 48}, .shift = 2}, \
                [LAYOUT_BSSY] = {.high = {34, 30}, .shift = 2}}, \
    .latencies = {[PIPE_ALU] = {.registers = 8, .predicates = 14}, \
                  [PIPE_UNIFORM] = {.registers = 13, .predicates = 14}, \
                  [PIPE_FP64] = {.registers = 12, .predicates = 18}, \
                  [PIPE_SPECIAL_REGISTER] = {.registers = 15, .predicates = 15}, \
                  [PIPE_MMA] = {.registers = (mma), .predicates = (mma)}}, \
    .tables = hopper_tables, \
    .index = &(struct sass_index){.plan_count = 0}, \
}

#define OFFSETS_AND_LATENCIES_OF_HOPPER \
    .offsets = {[LAYOUT_BRANCH] = {.low = {16, 8}, .high = {34, 48}, .shift = 2}, \
                [LAYOUT_BSSY] = {.high = {34, 30}, .shift = 2}, \
                [LAYOUT_LEPC] = {.high = {24, 58}}}, \
    .latencies = {[PIPE_ALU] = {.registers = 8, .predicates = 14}, \
                  [PIPE_UNIFORM] = {.registers = 13, .predicates = 14}, \
                  [PIPE_TO_UNIFORM] = {.registers = 16, .predicates = 16}, \
                  [PIPE_FP64] = {.registers = 12, .predicates = 18}, \
                  [PIPE_SPECIAL_REGISTER] = {.registers = 15, .predicates = 15}, \
                  [PIPE_MMA] = {.registers = 36, .predicates = 36}}

/* Arithmetic can no longer take a source from a constant bank. */
#define BLACKWELL(number, instruction_set) { \
    .sm = (number), \
    .nvdisasm_name = "SM" #number "a", \
    .generation = SM_##instruction_set, \
    .absent_sources = BIT(SOURCES_CONSTANT_B) | BIT(SOURCES_CONSTANT_C) | \
                      BIT(SOURCES_BINDLESS_B) | BIT(SOURCES_BINDLESS_C), \
    .uniform_register_bits = 8, \
    .uniform_register_count = 80, \
    .clock_register = 0x50, \
    OFFSETS_AND_LATENCIES_OF_HOPPER, \
    .tables = blackwell_tables, \
    .index = &(struct sass_index){.plan_count = 0}, \
}
/* clang-format on */

static const struct sass_arch architectures[] = {
    BEFORE_HOPPER(75, 36),
    BEFORE_HOPPER(80, 36),
    BEFORE_HOPPER(86, 36),
    BEFORE_HOPPER(89, 36),
    {
        .sm = 90,
        .nvdisasm_name = "SM90a",
        .generation = SM_90,
        .uniform_register_bits = 6,
        .uniform_register_count = 63,
        .clock_register = 0x50,
        OFFSETS_AND_LATENCIES_OF_HOPPER,
        .tables = hopper_tables,
        .index = &hopper_index,
    },
    BLACKWELL(100, 100),
    BLACKWELL(103, 103),
    BLACKWELL(110, 110),
    BLACKWELL(120, 120),
    BLACKWELL(121, 120),
};

const struct sass_arch *sass_arch_find(unsigned sm)
{
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        if (architectures[i].sm == sm) {
            sass_index_prepare(&architectures[i]);
            return &architectures[i];
        }
    }
    return NULL;
}
