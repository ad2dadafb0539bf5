// Races that a barrier of the warp, the block, the cluster or the grid mends.
#pragma once

#include "suite.cuh"

TWINS(block_barrier, 2, 64, 1)
{
    tile[t] = t; // racing
    if (FIXED)
        __syncthreads();
    b.out[blockIdx.x * 64 + t] = tile[63 - t]; // racing
}

TWINS(reuse_in_loop, 1, 64, 1)
{
    for (unsigned round = 0; round < 3; round++) {
        tile[t] = b.data[round * 64 + t]; // racing
        __syncthreads();
        b.out[round * 64 + t] = tile[63 - t]; // racing
        if (FIXED)
            __syncthreads();
    }
}

TWINS(two_writers, 1, 64, 1)
{
    if (t < 32)
        tile[t] = t; // racing
    if (FIXED)
        __syncthreads();
    if (t >= 32)
        ((uint8_t *)tile)[t] = 200; // racing
    __syncthreads();
    b.out[t] = tile[t % 32];
}

__device__ __noinline__ void linger(unsigned nanoseconds)
{
    for (unsigned i = 0; i < nanoseconds; i += 100)
        __nanosleep(100);
}

TWINS(warp_barrier, 1, 32, 1)
{
    if (t < 16) {
        linger(100 + b.flags[0]);
        tile[t] = t; // racing
        if (FIXED)
            __syncwarp();
    } else {
        if (FIXED)
            __syncwarp();
        b.out[t] = tile[t - 16]; // racing
        linger(200 + b.flags[1]);
    }
}

TWINS(named_barrier, 1, 128, 1)
{
    tile[t] = t; // racing
    PTX("bar.sync %0, 64;", "r"(1 + t / 64));
    b.out[t] = tile[FIXED ? t ^ 32 : t ^ 64]; // racing
}

TWINS(early_arrival, 1, 64, 1)
{
    if (t < 32) {
        if (!FIXED)
            PTX("bar.arrive 3, 64;");
        tile[t] = t; // racing
        if (FIXED)
            PTX("bar.arrive 3, 64;");
    } else {
        PTX("bar.sync 3, 64;");
        b.out[t] = tile[t - 32]; // racing
    }
}

TWINS(global_in_block, 1, 64, 1)
{
    if (t < 32)
        b.data[t] = t; // racing
    if (FIXED)
        __syncthreads();
    if (t >= 32)
        b.out[t] = b.data[t - 32]; // racing
}

TWINS(shared_atomic, 1, 64, 1)
{
    tile[t] = 0;
    __syncthreads();
    atomicAdd(&tile[t % 4], t); // racing
    if (FIXED)
        __syncthreads();
    b.out[t] = tile[t % 4]; // racing
}

TWINS(grid_barrier, 3, 64, 0)
{
    b.data[blockIdx.x * 64 + t] = t; // racing
    if (FIXED)
        cg::this_grid().sync();
    b.out[blockIdx.x * 64 + t] = b.data[(blockIdx.x + 1) % 3 * 64 + t]; // racing
}

TWINS(cluster_barrier, 4, 64, 2)
{
    cg::cluster_group cluster = cg::this_cluster();
    cluster.sync();
    tile[t] = t; // racing
    if (FIXED)
        cluster.sync();
    b.out[blockIdx.x * 64 + t] = *cluster.map_shared_rank(tile + t, ~blockIdx.x & 1); // racing
    cluster.sync();
}
