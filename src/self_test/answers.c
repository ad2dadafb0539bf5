/* The host's version of each kernel in ptx/. */
#include "self_test/answers.h"

#include <string.h>

uint32_t paths_trips(uint32_t thread)
{
    return 300 + thread % 4;
}

static uint32_t paths(uint32_t thread)
{
    uint32_t partner = thread ^ 32;
    uint32_t x = partner;
    for (uint32_t trip = 0; trip < paths_trips(partner); trip++)
        x = x * 1664525 + 1;
    const uint32_t ways[] = {x + 77, x >> 3, x * 3, x};
    return ways[partner % 4];
}

/* A row of 64 words comes back with its groups of four reversed. */
static uint32_t crowded(uint32_t thread)
{
    uint32_t x = 0;
    for (uint32_t word = 0; word < 64; word++)
        x = x * 31 + thread * 64 + (word ^ 60);
    return x;
}

static uint32_t own_number(uint32_t thread)
{
    return thread;
}

static uint32_t nans(uint32_t thread)
{
    return thread == NAN_THREAD;
}

static uint32_t pointers(uint32_t thread)
{
    return thread % 2 ? ~thread : 2 * thread;
}

static uint32_t tiles(uint32_t thread)
{
    return thread / TILE_COLUMNS * INPUT_COLUMNS + TILE_FIRST_COLUMN + thread % TILE_COLUMNS;
}

static uint32_t products(uint32_t thread)
{
    return thread + 32 * 512;
}

const struct test_kernel test_kernels[KERNEL_COUNT] = {
    [KERNEL_PATHS] = {"paths", MODULE_PLAIN, paths},
    [KERNEL_CROWDED] = {"crowded", MODULE_PLAIN, crowded},
    [KERNEL_PRINTS] = {"prints", MODULE_PLAIN, own_number},
    [KERNEL_NANS] = {"nans", MODULE_PLAIN, nans},
    [KERNEL_WAITS] = {"waits", MODULE_PLAIN, own_number},
    [KERNEL_POINTERS] = {"pointers", MODULE_LINKED, pointers},
    [KERNEL_TILES] = {"tiles", MODULE_TILES, tiles},
    [KERNEL_PRODUCTS] = {"products", MODULE_PLAIN, products},
    [KERNEL_ASYNC_MMAS] = {"async_mmas", MODULE_ASYNC, products},
};
