// The consumer waits on an mbarrier that the producer initialises only after they have met.
#include "planted.cuh"

__global__ void hand_over(int *out, bool fixed, Deadline deadline)
{
    __shared__ uint64_t ready;
    __shared__ int value;
    bool is_consumer = threadIdx.x >= 32;
    if (threadIdx.x == 0)
        ready = 0; // in place of whatever an earlier kernel left there
    __syncthreads();

    if (is_consumer && !fixed)
        mbarrier_wait(&ready, 0, deadline); // hangs here
    __syncthreads();                        // hangs here
    if (threadIdx.x == 0) {
        mbarrier_init(&ready, 1);
        value = 7;
        mbarrier_arrive(&ready);
    }
    __syncthreads();
    if (is_consumer) {
        mbarrier_wait(&ready, 0, deadline);
        *out = value;
    }
}

int main(int argc, char **argv)
{
    int *out = device_zeros(1);
    Deadline deadline = start_deadline();
    hand_over<<<1, 64>>>(out, wants_fix(argc, argv), deadline);
    return await_kernels(deadline);
}
