// Kernels that go wrong only in their fourth launch, which is a light one, or that only seem to.
// usage: later CASE [graph | large]. A comment with a case's name marks the lines to be blamed.
#include "../../../examples/hangs/planted.cuh"

#include <cassert>
#include <string>

struct Job {
    int *words;
    int count;
    bool is_bad;
    Deadline deadline;
};

__global__ void polls_a_flag(Job job)
{
    while (job.is_bad && ((volatile int *)job.words)[0] == 0 && !*job.deadline) { // flag
    }
}

__global__ void keeps_a_lock(Job job)
{
    if (threadIdx.x != 0)
        return;
    while (atomicCAS(job.words, 0, 1) != 0) { // lock
        if (*job.deadline)
            return;
    }
    if (!job.is_bad)
        atomicExch(job.words, 0);
}

__global__ void skips_a_barrier(Job job)
{
    __shared__ volatile int done;
    done = 0;
    __syncthreads();
    if (threadIdx.x >= 32 || !job.is_bad) {
        __syncthreads(); // barrier
        done = 1;
    }
    while (!done && !*job.deadline) { // barrier
    }
}

__global__ void arrives_short(Job job)
{
    __shared__ uint64_t barrier;
    if (threadIdx.x == 0)
        mbarrier_init(&barrier, int(blockDim.x) + job.is_bad);
    __syncthreads();
    mbarrier_arrive(&barrier);
    mbarrier_wait(&barrier, 0, job.deadline); // mbarrier
}

__device__ void work_for(uint64_t seconds, int *sink)
{
    uint64_t start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do {
        *(volatile int *)sink = 1;
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    } while (now - start < seconds * 1000000000);
}

// Healthy: the waiters are a warp, or the other lanes of the one that works.
__global__ void waits_for_work(Job job, unsigned first_waiter)
{
    __shared__ volatile int done;
    done = 0;
    __syncthreads();
    if (threadIdx.x == 0) {
        work_for(job.is_bad ? 8 : 0, job.words);
        done = 1;
    } else if (threadIdx.x >= first_waiter) {
        while (!done) { // lanes
        }
    }
}

__global__ void goes_wrong(Job job, int how)
{
    int64_t index = threadIdx.x;
    bool is_bad = job.is_bad && blockIdx.x % 7 == 1;
    if (how == 0)
        job.words[is_bad ? index + (1L << 33) : index] = 1; // overrun
    if (how == 1)
        job.words[0] = *(volatile int *)((char *)job.words + 4 + is_bad); // misaligned
    if (how == 2)
        *((int **)job.words)[is_bad ? 100 : 101] = 2; // null
    if (how == 3)
        assert(!is_bad); // assert
    if (how == 4 && is_bad)
        __trap(); // trap
    if (how == 5)
        job.words[is_bad ? index + job.count - 3 : index] = 3; // neighbour
}

__global__ void copies_in_bulk(Job job)
{
    __shared__ __align__(128) int tile[128];
    int *to = job.words + (job.is_bad && blockIdx.x % 7 == 1 ? 188 : 128);
    if (threadIdx.x != 0)
        return;
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 512;"
                 :
                 : "l"(to), "r"(shared_address(tile))); // bulk
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;");
}

static void launch(const std::string &name, Job job, int blocks, cudaStream_t stream)
{
    const char *flaws[] = {"overrun", "misaligned", "null", "assert", "trap", "neighbour"};
    for (int how = 0; how < 6; how++) {
        if (name == flaws[how])
            goes_wrong<<<blocks, 64, 0, stream>>>(job, how);
    }
    if (name == "bulk")
        copies_in_bulk<<<blocks, 64, 0, stream>>>(job);
    if (name == "flag")
        polls_a_flag<<<blocks, 64, 0, stream>>>(job);
    if (name == "lock")
        keeps_a_lock<<<blocks, 64, 0, stream>>>(job);
    if (name == "barrier")
        skips_a_barrier<<<blocks, 64, 0, stream>>>(job);
    if (name == "mbarrier")
        arrives_short<<<blocks, 64, 0, stream>>>(job);
    if (name == "work" || name == "lanes")
        waits_for_work<<<blocks, 64, 0, stream>>>(job, name == "work" ? 32 : 1);
}

int main(int argc, char **argv)
{
    std::string name = argv[1], how = argc > 2 ? argv[2] : "";
    int *words = device_zeros(256);
    device_zeros(256); // for an overrun to land in
    Job job = {words, 256, false, start_deadline(25)};
    int *cell = job.words + 255;
    check(cudaMemcpy((int **)job.words + 101, &cell, sizeof cell, cudaMemcpyHostToDevice));
    int blocks = how == "large" ? 20000 : 3;
    cudaStream_t stream;
    check(cudaStreamCreate(&stream));
    for (int i = 0; i < 3; i++)
        launch(name, job, blocks, stream);
    check(cudaDeviceSynchronize());

    job.is_bad = true;
    if (how == "graph")
        check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    launch(name, job, blocks, stream);
    if (how == "graph") {
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        check(cudaStreamEndCapture(stream, &graph));
        check(cudaGraphInstantiate(&executable, graph));
        check(cudaGraphLaunch(executable, stream));
    }
    return await_kernels(job.deadline);
}
