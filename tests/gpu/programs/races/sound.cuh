// Kernels that look racy, but have no race to report.
#pragma once

#include "suite.cuh"

SINGLE(same_value, 2, 64, 1)
{
    b.out[t % 32] = 1;
}

SINGLE(spin_lock, 3, 1, 1)
{
    while (atomicCAS(b.flags, 0, 1) != 0)
        __nanosleep(2000);
    __threadfence();
    b.out[0] += blockIdx.x + 1;
    __threadfence();
    atomicExch(b.flags, 0);
}

SINGLE(shared_flag, 1, 64, 1)
{
    tile[64] = 0;
    __syncthreads();
    if (t == 0) {
        tile[0] = b.data[0];
        __threadfence_block();
        *(volatile uint32_t *)&tile[64] = 1;
    } else if (t == 32) {
        await_value(&tile[64], 1);
        __threadfence_block();
        b.out[0] = tile[0];
    }
}

SINGLE(float_atomics, 1, 64, 1)
{
    tile[t] = 0;
    __syncthreads();
    atomicAdd((float *)tile + t % 2, 1.0f);
    __syncthreads();
    b.out[t] = tile[t];
}

// Each thread's own array, reached through a pointer that might be to any memory.
SINGLE(generic_pointers, 2, 64, 1)
{
    uint32_t own[8] = {};
    uint32_t *places[] = {own, tile + 8 * t, b.out + 8 * (blockIdx.x * 64 + t)};
    for (unsigned i = 0; i < 3; i++)
        places[(i + b.flags[0]) % 3][b.flags[1]] += t;
    b.data[blockIdx.x * 64 + t] = own[b.flags[2]];
}

SINGLE(early_exit, 1, 96, 1)
{
    if (t >= 40)
        return;
    tile[t] = t;
    __syncthreads();
    b.out[t] = tile[39 - t];
}
