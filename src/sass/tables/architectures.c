/* The GPU generations that have tables. */
#include "sass/tables/index.h"
#include "sass/tables/shorthand.h"

/* clang-format off */
#define COMMON_TABLES &sass_integer_forms, &sass_float_forms, &sass_memory_forms, &sass_mma_forms, \
                      &sass_texture_forms, &sass_control_forms, NULL

static const struct sass_table *const common_tables[] = {COMMON_TABLES};

static const struct sass_table *const blackwell_tables[] = {
    &sass_blackwell_integer_forms, &sass_blackwell_float_forms, &sass_blackwell_memory_forms,
    &sass_tensor_memory_forms, COMMON_TABLES,
};

/* Each latency is longer than any stall that the compiler leaves for a result. From sm_110 on, the
   compiler leaves a cycle more for arithmetic. */
#define LATENCIES(slower) \
    .latencies = {[PIPE_ALU] = {.registers = 8 + (slower), .predicates = 14 + (slower)}, \
                  [PIPE_UNIFORM] = {.registers = 13, .predicates = 14}, \
                  [PIPE_TO_UNIFORM] = {.registers = 16, .predicates = 16}, \
                  [PIPE_FP64] = {.registers = 12, .predicates = 18}, \
                  [PIPE_SPECIAL_REGISTER] = {.registers = 15, .predicates = 15}, \
                  [PIPE_MMA] = {.registers = 36, .predicates = 36}}

#define ARCHITECTURE(number, suffix, instruction_set) \
    .sm = (number), .nvdisasm_name = "SM" #number suffix, .generation = (instruction_set), \
    .clock_register = 0x50, LATENCIES((number) >= 110), \
    .offsets[LAYOUT_BSSY] = {.high = {34, 30}, .shift = 2}, \
    .index = &(struct sass_index){.plan_count = 0}

#define BEFORE_HOPPER .offsets[LAYOUT_BRANCH] = {.high = {34, 48}, .shift = 2}

#define SINCE_HOPPER .offsets[LAYOUT_BRANCH] = {.low = {16, 8}, .high = {34, 48}, .shift = 2}, \
                     .offsets[LAYOUT_LEPC] = {.high = {24, 58}}

#define BEFORE_BLACKWELL .tables = common_tables, .uniform_register_bits = 6, \
                         .uniform_register_count = 63

/* Arithmetic can no longer take a source from a constant bank. */
#define BLACKWELL .tables = blackwell_tables, .uniform_register_bits = 8, \
                  .uniform_register_count = 80, \
                  .absent_sources = BIT(SOURCES_CONSTANT_B) | BIT(SOURCES_CONSTANT_C) | \
                                    BIT(SOURCES_BINDLESS_B) | BIT(SOURCES_BINDLESS_C)
/* clang-format on */

static const struct sass_arch architectures[] = {
    {ARCHITECTURE(75, "", SM_75), BEFORE_HOPPER, BEFORE_BLACKWELL},
    {ARCHITECTURE(80, "", SM_80), BEFORE_HOPPER, BEFORE_BLACKWELL},
    {ARCHITECTURE(86, "", SM_86), BEFORE_HOPPER, BEFORE_BLACKWELL},
    {ARCHITECTURE(89, "", SM_89), BEFORE_HOPPER, BEFORE_BLACKWELL},
    {ARCHITECTURE(90, "a", SM_90), SINCE_HOPPER, BEFORE_BLACKWELL},
    {ARCHITECTURE(100, "a", SM_100), SINCE_HOPPER, BLACKWELL},
    {ARCHITECTURE(103, "a", SM_103), SINCE_HOPPER, BLACKWELL},
    {ARCHITECTURE(110, "a", SM_110), SINCE_HOPPER, BLACKWELL},
    {ARCHITECTURE(120, "a", SM_120), SINCE_HOPPER, BLACKWELL},
    {ARCHITECTURE(121, "a", SM_120), SINCE_HOPPER, BLACKWELL},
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
