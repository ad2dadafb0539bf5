// Races between blocks, which atomics, fences and flags mend.
#pragma once

#include "suite.cuh"

TWINS(overlapping_blocks, 2, 32, 1)
{
    b.out[blockIdx.x * (FIXED ? 32 : 31) + t] = t; // racing
}

TWINS(counter, 2, 32, 1)
{
    if (FIXED)
        atomicAdd(&b.out[t], blockIdx.x + 1);
    else
        b.out[t] += blockIdx.x + 1; // racing
}

TWINS(atomic_scope, 2, 32, 1)
{
    if (FIXED)
        atomicAdd(&b.out[t], t);
    else
        atomicAdd_block(&b.out[t], t); // racing
}

TWINS(missing_fence, 2, 1, 1)
{
    if (blockIdx.x == 0) {
        b.data[0] = 7; // racing
        if (FIXED)
            __threadfence();
        atomicExch(b.flags, 1);
    } else {
        await_value(b.flags, 1);
        __threadfence();
        b.out[0] = b.data[0]; // racing
    }
}

TWINS(fence_scope, 2, 64, 1)
{
    if (blockIdx.x == 0) {
        b.data[t] = t; // racing
        __syncthreads();
        if (t == 0 && FIXED)
            PTX("st.release.gpu.u32 [%0], 1;", "l"(b.flags));
        if (t == 0 && !FIXED)
            PTX("st.release.cta.u32 [%0], 1;", "l"(b.flags));
    } else {
        if (t == 0) {
            await_value(b.flags, 1);
            __threadfence();
        }
        __syncthreads();
        b.out[t] = b.data[t]; // racing
    }
}

TWINS(last_block, 4, 64, 1)
{
    b.data[blockIdx.x * 64 + t] = t; // racing
    if (FIXED)
        __threadfence();
    __syncthreads();
    if (__syncthreads_or(t == 0 && atomicAdd(b.flags, 1) == 3)) {
        __threadfence();
        b.out[t] = b.data[t * 4]; // racing
    }
}
