// A buffer starts out empty, so its producer must begin by waiting for the opposite parity to
// the consumer's. This one does not.
#include "planted.cuh"

__global__ void pipeline(int *sum, int steps, bool fixed, Deadline deadline)
{
    __shared__ uint64_t full, empty;
    __shared__ int buffer[32];
    if (threadIdx.x == 0) {
        mbarrier_init(&full, 32);
        mbarrier_init(&empty, 32);
    }
    __syncthreads();

    int lane = threadIdx.x % 32;
    if (threadIdx.x < 32) {
        int parity = fixed ? 1 : 0;
#pragma unroll 1
        for (int step = 0; step < steps && !*deadline; step++, parity ^= 1) {
            mbarrier_wait(&empty, parity, deadline); // hangs here
            buffer[lane] = step;
            mbarrier_arrive(&full);
        }
    } else {
#pragma unroll 1
        for (int step = 0; step < steps && !*deadline; step++) {
            mbarrier_wait(&full, step % 2, deadline); // hangs here
            sum[lane] += buffer[lane];
            mbarrier_arrive(&empty);
        }
    }
}

int main(int argc, char **argv)
{
    int *sum = device_zeros(32);
    Deadline deadline = start_deadline();
    pipeline<<<1, 64>>>(sum, 4, wants_fix(argc, argv), deadline);
    return await_kernels(deadline);
}
