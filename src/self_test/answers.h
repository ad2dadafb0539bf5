/* The self-test's kernels, and what each thread of them must compute. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    TEST_CTAS = 4,
    TEST_CTA_THREADS = 64,
    WARPGROUP_THREADS = 128,
    TEST_THREADS = TEST_CTAS * TEST_CTA_THREADS,

    /* The input is a matrix whose elements count up from 0. */
    INPUT_COLUMNS = 32,
    INPUT_ROWS = 16,
    TILE_COLUMNS = 16,
    TILE_ROWS = 4,
    TILE_FIRST_COLUMN = 16,

    NAN_THREAD = 5,
};

enum test_module {
    MODULE_PLAIN,
    MODULE_LINKED,
    MODULE_TILES, /* needs sm_90 */
    MODULE_ASYNC, /* needs wgmma or tcgen05 */
    MODULE_COUNT,
};

enum test_kernel_id {
    KERNEL_PATHS,
    KERNEL_CROWDED,
    KERNEL_PRINTS,
    KERNEL_NANS,
    KERNEL_WAITS,
    KERNEL_POINTERS,
    KERNEL_TILES,
    KERNEL_PRODUCTS, /* only the torture check reads the records of these two */
    KERNEL_ASYNC_MMAS,
    KERNEL_COUNT,
};

struct test_kernel {
    const char *name;
    enum test_module module;
    uint32_t (*answer)(uint32_t thread);
};

extern const struct test_kernel test_kernels[KERNEL_COUNT];

/* How often a thread goes round the loop of `paths`, which holds that kernel's only global load. */
uint32_t paths_trips(uint32_t thread);

/* What a thread stores at `address`. */
static inline uint32_t stored_answer(enum test_kernel_id kernel, uint32_t thread, uint64_t address)
{
    return test_kernels[kernel].answer(thread) ^ (uint32_t)address ^ (uint32_t)(address >> 32);
}
