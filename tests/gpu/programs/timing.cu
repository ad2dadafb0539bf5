// Kernels whose waits and regions have known lengths.
#include "cases.cuh"

constexpr int ROUNDS = 3;

// A chain of dependent instructions with no branch and no clock read in it.
template <int LENGTH> __device__ __forceinline__ uint32_t work(uint32_t x)
{
#pragma unroll
    for (int i = 0; i < LENGTH; i++)
        asm volatile("mad.lo.u32 %0, %0, %0, 7;" : "+r"(x));
    return x;
}

// In round r, warp r of each block is late for the barrier.
KERNEL late_warp(uint32_t *data, int rounds)
{
    uint32_t x = data[threadIdx.x];
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
        if (threadIdx.x / 32 == round)
            x = work<1000>(x);
        __syncthreads();
    }
    data[blockDim.x * (blockIdx.x + 1) + threadIdx.x] = x;
}

KERNEL timed_regions(uint32_t *data, uint32_t *cycles, int rounds)
{
    uint32_t x = data[threadIdx.x];
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
        uint32_t start = clock();
        x = work<100>(x);
        cycles[round] = clock() - start;
    }
    data[threadIdx.x] = x;
}

static void late_warp_case()
{
    uint32_t *data = device_words(4 * 96);
    late_warp<<<3, 96>>>(data, ROUNDS);
    report(data, 4 * 96);
}

static void timed_regions_case()
{
    uint32_t *data = device_words(32 + ROUNDS), last = 0;
    timed_regions<<<1, 32>>>(data, data + 32, ROUNDS);
    CHECK(cudaMemcpy(&last, data + 32 + ROUNDS - 1, sizeof last, cudaMemcpyDeviceToHost));
    printf("cycles=%u\n", last);
}

int main(int, char **argv)
{
    return run_case(argv, {CASE(late_warp), CASE(timed_regions)});
}
