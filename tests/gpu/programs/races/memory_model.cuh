// Races that the PTX memory model defines, though the code looks synchronised.
#pragma once

#include "copies.cuh"

TWINS(volatile_counter, 8, 1, 1)
{
    volatile uint32_t *count = b.out;
    if (FIXED)
        atomicAdd(b.out, 1);
    else
        *count = *count + 1; // racing
}

TWINS(store_scope, 2, 1, 1)
{
    if (FIXED)
        PTX("st.relaxed.gpu.global.u32 [%0], %1;", "l"(b.out), "r"(blockIdx.x));
    else
        PTX("st.relaxed.cta.global.u32 [%0], %1;", "l"(b.out), "r"(blockIdx.x)); // racing
}

TWINS(missing_acquire, 2, 1, 1)
{
    if (blockIdx.x == 0) {
        b.data[0] = 7; // racing
        __threadfence();
        atomicExch(b.flags, 1);
    } else {
        await_value(b.flags, 1);
        if (FIXED)
            __threadfence();
        b.out[0] = b.data[0]; // racing
    }
}

TWINS(own_lock, 8, 1, 1)
{
    uint32_t *lock = b.flags + (FIXED ? 0 : 32 * blockIdx.x);
    while (atomicCAS(lock, 0, 1) != 0)
        __nanosleep(2000);
    __threadfence();
    b.out[0] += blockIdx.x + 1; // racing
    __threadfence();
    atomicExch(lock, 0);
}

TWINS(same_instruction, 1, 32, 1)
{
    b.out[FIXED ? t : t / 2] = t; // racing
}

TWINS(lanes_in_step, 1, 32, 1)
{
    tile[t] = t; // racing
    if (FIXED)
        __syncwarp();
    b.out[t] = tile[t ^ 1]; // racing
}

TWINS(wait_for_read, 1, 1, 1)
{
    store_bytes(b.data, tile); // racing
    if (FIXED)
        PTX("cp.async.bulk.wait_group 0;");
    else
        PTX("cp.async.bulk.wait_group.read 0;");
    b.out[0] = *(volatile uint32_t *)b.data; // racing
}
