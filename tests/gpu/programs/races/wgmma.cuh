// Races with a warpgroup MMA's reads of shared memory.
#pragma once

#include "suite.cuh"

// Starts a 64x8x16 multiply. A is the first 2048 bytes of `tile`, and B the next 256.
DEVICE void multiply(float (&sums)[4])
{
    uint64_t a = at(tile) / 16 | 8ull << 16 | 16ull << 32;
    asm volatile("wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 "
                 "{%0, %1, %2, %3}, %4, %5, 1, 1, 1, 0, 0; wgmma.commit_group.sync.aligned;"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                 : "l"(a), "l"(a + 128)
                 : "memory");
}

DEVICE void await_multiply(float (&sums)[4])
{
    asm volatile("wgmma.wait_group.sync.aligned 0;"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])::"memory");
}

TWINS(wgmma_operand, 1, 128, 1)
{
    float sums[4] = {};
    tile[t] = t; // racing
    if (FIXED)
        PTX("fence.proxy.async;");
    __syncthreads();
    multiply(sums); // racing
    await_multiply(sums);
    b.out[t] = sums[0] + sums[1] + sums[2] + sums[3];
}

TWINS(wgmma_refill, 1, 128, 1)
{
    float sums[4] = {};
    multiply(sums); // racing
    if (FIXED)
        await_multiply(sums);
    __syncthreads();
    tile[512 + t] = t; // racing
    await_multiply(sums);
    b.out[t] = sums[0] + sums[1] + sums[2] + sums[3];
}
