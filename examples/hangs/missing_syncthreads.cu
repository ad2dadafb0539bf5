// The first warp skips a __syncthreads, then waits for work that the others do after it.
#include "planted.cuh"

constexpr int THREADS = 128;
constexpr int WORKERS = THREADS - 32;

__global__ void gather(int *total, bool fixed, Deadline deadline)
{
    __shared__ int values[THREADS];
    __shared__ volatile int finished;
    if (threadIdx.x == 0)
        finished = 0;
    values[threadIdx.x] = threadIdx.x;

    bool is_worker = threadIdx.x >= 32;
    if (is_worker || fixed)
        __syncthreads(); // hangs here
    if (is_worker) {
        atomicAdd(total, values[THREADS - 1 - threadIdx.x]);
        atomicAdd((int *)&finished, 1);
    } else {
        while (finished != WORKERS && !*deadline) { // hangs here
        }
    }
}

int main(int argc, char **argv)
{
    int *total = device_zeros(1);
    Deadline deadline = start_deadline();
    gather<<<2, THREADS>>>(total, wants_fix(argc, argv), deadline);
    return await_kernels(deadline);
}
