// Two thread blocks of a cluster swap values through distributed shared memory, with a barrier for
// the block where one for the cluster is needed. They run in step, so it goes unnoticed.
#include "race.cuh"

#include <cooperative_groups.h>

constexpr int threads = 32;
constexpr int rounds = 8;

extern "C" __global__ void __cluster_dims__(2) swap_halos(unsigned *results, bool fixed)
{
    __shared__ unsigned halo[threads];
    auto cluster = cooperative_groups::this_cluster();
    volatile unsigned *own = halo;
    volatile unsigned *neighbours = cluster.map_shared_rank(halo, cluster.block_rank() ^ 1);
    unsigned thread = blockIdx.x * threads + threadIdx.x;
    unsigned value = thread;
    cluster.sync();
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
        own[threadIdx.x] = 100 * round + thread; // late here, and the race shows
        value = crunch(value);
        if (fixed)
            cluster.sync();
        else
            __syncthreads();
        value += neighbours[threadIdx.x];
        cluster.sync();
    }
    results[thread] = value;
}

int main(int argc, char **argv)
{
    unsigned *results = new_array(2 * threads);
    swap_halos<<<2, threads>>>(results, wants_fix(argc, argv));
    return verdict<2 * threads>(results, [](unsigned thread) {
        unsigned value = thread;
        for (int round = 0; round < rounds; round++)
            value = crunch(value) + 100 * round + (thread ^ threads);
        return value;
    });
}
