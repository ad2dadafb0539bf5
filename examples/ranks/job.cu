// Three steps of a job whose ranks should all do the same. Rank 1 meets an outlier in the second
// step, and rank 3 hangs in the third. Each process takes its rank from RANK.
#include "../hangs/planted.cuh"

constexpr int THREADS = 64;
constexpr int CTAS = 2;

__global__ void clip(int *gradients, int limit, int *outliers)
{
    int *mine = &gradients[blockIdx.x * THREADS + threadIdx.x];
    if (*mine > limit) {
        atomicMax(outliers, *mine); // another path
        *mine = limit;
    }
}

// The first warp works for a time that differs by rank, so the second waits for more or fewer
// passes of its loops. That is no difference of path.
__global__ void gather(int *sum, int arrivals, unsigned work_ns, Deadline deadline)
{
    __shared__ uint64_t ready;
    __shared__ volatile int part;
    if (threadIdx.x == 0) {
        part = 0;
        mbarrier_init(&ready, arrivals);
    }
    __syncthreads();

    if (threadIdx.x == 0) {
        __nanosleep(work_ns);
        part = 1;
        __nanosleep(work_ns);
        mbarrier_arrive(&ready);
    } else if (threadIdx.x >= 32) {
        while (part == 0)
            ;
        mbarrier_wait(&ready, 0, deadline); // hangs here
        *sum = part;
    }
}

int main()
{
    int rank = getenv("RANK") ? atoi(getenv("RANK")) : 0;
    int *gradients = device_zeros(CTAS * THREADS);
    int *results = device_zeros(2);
    Deadline deadline = start_deadline();
    for (int step = 0; step < 3; step++) {
        if (rank == 1 && step == 1)
            check(cudaMemset(&gradients[101], 0x7f, sizeof *gradients));
        clip<<<CTAS, THREADS>>>(gradients, 1000, &results[0]);
        int arrivals = rank == 3 && step == 2 ? 2 : 1;
        gather<<<1, THREADS>>>(&results[1], arrivals, 20000 * rank, deadline);
    }
    return await_kernels(deadline);
}
