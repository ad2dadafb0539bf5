// What healthy libraries do, each beside a twin that really races.
#pragma once

#include "copies.cuh"
#include "wgmma.cuh"

// Warp 1 transposes what it holds, which is the transpose of what warp 0 holds.
TWINS(same_matrices, 1, 64, 1)
{
    unsigned row = t % 32 / 4, column = t % 4 * 2, address = at(tile) + t % 16 * 16;
    uint32_t plain = (8 * row + column) * 0x10001 + 0x10000;
    uint32_t turned = (8 * column + row) * 0x10001 + 0x80000;
    uint32_t pair = t < 32 ? plain : turned, second = pair + 0x1000100 + (!FIXED && t == 63);
    if (t < 32)
        PTX("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1, %2};", // racing
            "r"(address), "r"(pair), "r"(second));
    else
        PTX("stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%0], {%1, %2};", // racing
            "r"(address), "r"(pair), "r"(second));
}

TWINS(written_back, 1, 64, 1)
{
    volatile uint32_t *sums = tile;
    sums[t] = t + (FIXED || t != 5 ? 1 : -5);
    __syncthreads();
    if (t < 32) {
        uint32_t sum = sums[t];
        sums[t] = sum ? sum : 1; // racing
    } else {
        b.out[t] = sums[t - 32]; // racing
    }
}

TWINS(plain_flag, 2, 1, 1)
{
    if (blockIdx.x == 0) {
        if (FIXED)
            b.data[0] = 7;
        __threadfence();
        b.flags[0] = 1;
        if (!FIXED)
            PTX("st.global.u32 [%0], 7;", "l"(b.data)); // racing
    } else {
        await_value(b.flags, 1);
        __threadfence();
        b.out[0] = b.data[0]; // racing
    }
}

// The reader is late, so its plain load finds the flag set and it never waits.
TWINS(peeked_flag, 2, 1, 1)
{
    if (blockIdx.x == 0) {
        b.data[0] = 7; // racing
        if (FIXED)
            __threadfence();
        *(volatile uint32_t *)b.flags = 1;
    } else {
        __nanosleep(1000000);
        if (b.flags[0] != 1)
            await_value(b.flags, 1);
        __threadfence();
        b.out[0] = b.data[0]; // racing
    }
}

// The flags start at 0.
TWINS(stale_flag, 2, 1, 1)
{
    if (blockIdx.x == 0) {
        b.data[0] = 7; // racing
        __threadfence();
        *(volatile uint32_t *)b.flags = FIXED;
    } else {
        __nanosleep(100000);
        await_value(b.flags, FIXED);
        __threadfence();
        b.out[0] = b.data[0]; // racing
    }
}

constexpr int CHANNELS = 16, IMAGE_SIDE = 8, IMAGES = 4;

// Loads pixels of the first image from row 2 on, and none of column 0.
DEVICE void load_pixels(const Buffers &b)
{
    PTX("cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes "
        "[%0], [%1, {0, 0, 0, 0}], [%2], {1, 2};",
        "r"(at(tile)), "l"(&b.images), "r"(at(&full)));
}

TWINS(im2col_load, 1, 64, 1)
{
    set_up_barriers(1);
    if (t == 0) {
        expect(full, TILE_BYTES);
        load_pixels(b); // racing
    }
    __syncthreads();
    if (FIXED)
        wait(full, 0);
    b.out[t] = tile[TILE_WORDS - 1 - t]; // racing
    wait(full, 0);
}

TWINS(im2col_source, 2, 1, 1)
{
    set_up_barriers(1);
    if (blockIdx.x == 0) {
        expect(full, TILE_BYTES);
        load_pixels(b); // racing
        wait(full, 0);
    } else {
        b.data[(3 * IMAGE_SIDE + !FIXED) * CHANNELS] = 7; // racing
    }
}

// One thread refills the buffer for its warpgroup, once their multiply has ended.
TWINS(freed_by_multiply, 1, 128, 1)
{
    set_up_barriers(1);
    volatile uint32_t *word = tile + 3 * TILE_WORDS + t;
    uint32_t a = FIXED ? *word : t;
    float sums[4] = {};
    uint64_t matrix = at(tile) / 16 | 8ull << 16 | 16ull << 32;
    asm volatile("wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 "
                 "{%0, %1, %2, %3}, {%4, %4, %4, %4}, %5, 1, 1, 1, 0;"
                 "wgmma.commit_group.sync.aligned;"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                 : "r"(a), "l"(matrix)
                 : "memory");
    await_multiply(sums);
    b.out[t] = sums[0] + (FIXED || t < 32 ? 0 : *word); // racing
    if (t == 0) {
        expect(full, TILE_BYTES);
        load_tile(b, 0, tile + 3 * TILE_WORDS); // racing
        wait(full, 0);
    }
}
