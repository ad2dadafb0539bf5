// An mbarrier expects all four warps, but only the three producers arrive.
#include "planted.cuh"

constexpr int PRODUCERS = 3;

__global__ void combine(int *sum, bool fixed, Deadline deadline)
{
    __shared__ uint64_t ready;
    __shared__ int parts[PRODUCERS];
    int warp = threadIdx.x / 32;
    if (threadIdx.x == 0)
        mbarrier_init(&ready, fixed ? PRODUCERS : PRODUCERS + 1);
    __syncthreads();

    if (warp == PRODUCERS) {
        mbarrier_wait(&ready, 0, deadline); // hangs here
        *sum = parts[0] + parts[1] + parts[2];
    } else if (threadIdx.x % 32 == 0) {
        parts[warp] = warp + 1;
        mbarrier_arrive(&ready);
    }
}

int main(int argc, char **argv)
{
    int *sum = device_zeros(1);
    Deadline deadline = start_deadline();
    combine<<<1, 32 * (PRODUCERS + 1)>>>(sum, wants_fix(argc, argv), deadline);
    return await_kernels(deadline);
}
