// A missing __syncthreads(). One warp stages a row in shared memory for all four. They work for so
// long before they read it that it is always there in time.
#include "race.cuh"

constexpr int threads = 128;
constexpr int rounds = 8;

extern "C" __global__ void add_rows(unsigned *results, bool fixed)
{
    __shared__ volatile unsigned row[32];
    unsigned value = threadIdx.x;
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
        __syncthreads();
#pragma unroll 1
        for (unsigned i = threadIdx.x; i < 32; i += blockDim.x)
            row[i] = 32 * round + i; // late here, and the race shows
        value = crunch(value);
        if (fixed)
            __syncthreads();
        value += row[threadIdx.x % 32];
    }
    results[threadIdx.x] = value;
}

int main(int argc, char **argv)
{
    unsigned *results = new_array(threads);
    add_rows<<<1, threads>>>(results, wants_fix(argc, argv));
    return verdict<threads>(results, [](unsigned thread) {
        unsigned value = thread;
        for (int round = 0; round < rounds; round++)
            value = crunch(value) + 32 * round + thread % 32;
        return value;
    });
}
