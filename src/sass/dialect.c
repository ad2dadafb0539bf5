/* Every figure is from what ptxas 13.0 emits; tests/sass/test_dialects.py checks that. */
#include "sass/dialect.h"

#include "base/util.h"
#include "sass/tables/form.h"

static const struct bank0_layout turing_bank0 = {
    .block_size = 0x0,
    .grid_size = 0xc,
    .stack_pointer = 0x28,
    .constant_window = 0x50,
};

static const struct bank0_layout hopper_bank0 = {
    .block_size = 0x0,
    .grid_size = 0xc,
    .stack_pointer = 0x28,
    .constant_window = 0xd0,
    .cluster_size = 0x188,
};

static const struct bank0_layout blackwell_bank0 = {
    .block_size = 0x360,
    .grid_size = 0x370,
    .stack_pointer = 0x37c,
    .constant_window = 0x120,
    .cluster_size = 0x2cc,
    .cluster_shape_step = 0xa0,
};

static const struct access_modifiers turing_accesses = {0x1f6100, 0x116100, 0x1f41ff, 0x114100};
static const struct access_modifiers ampere_accesses = {0x1f4100, 0x114100, 0x1ee100, 0x10e100};

#define BEFORE_HOPPER                                                                              \
    .has_constant_operands = true, .urz_number = 63, .to_uniform_opcode = 0x3c2,                   \
    .bank0 = &turing_bank0

#define SINCE_HOPPER                                                                               \
    .has_clusters = true, .has_elect = true, .to_uniform_opcode = 0x2ca,                           \
    .accesses = &ampere_accesses

#define BLACKWELL SINCE_HOPPER, .urz_number = 255, .bank0 = &blackwell_bank0

static const struct sass_dialect dialects[] = {
    {75, BEFORE_HOPPER, .warps_per_quarter = 8, .accesses = &turing_accesses},
    {80, BEFORE_HOPPER, .warps_per_quarter = 16, .accesses = &ampere_accesses},
    {86, BEFORE_HOPPER, .warps_per_quarter = 12, .accesses = &ampere_accesses},
    {89, BEFORE_HOPPER, .warps_per_quarter = 12, .accesses = &ampere_accesses},
    {90, SINCE_HOPPER, .has_been_run = true, .has_constant_operands = true, .warps_per_quarter = 16,
     .urz_number = 63, .bank0 = &hopper_bank0},
    {100, BLACKWELL, .warps_per_quarter = 16},
    {103, BLACKWELL, .warps_per_quarter = 16},
    {120, BLACKWELL, .warps_per_quarter = 12},
};

const struct sass_dialect *sass_dialect_of(const struct sass_arch *arch)
{
    for (size_t i = 0; i < COUNT_OF(dialects); i++) {
        if (dialects[i].sm == arch->sm)
            return &dialects[i];
    }
    return NULL;
}

const struct sass_dialect *sass_dialect_find(unsigned sm)
{
    const struct sass_arch *arch = sass_arch_find(sm);
    return arch ? sass_dialect_of(arch) : NULL;
}
