// Long waits of every kind: hangs that are hard to see, and healthy programs that look like them.
#include "../../../examples/hangs/planted.cuh"
#include "cases.cuh"

#include <cuda/barrier>
#include <unistd.h>

// Some hundreds of instructions, around a finite loop whose counter keeps changing.
KERNEL poll_all(const volatile int *flags, int count, Deadline deadline)
{
    for (int raised = 0; raised == 0 && !*deadline;) {
#pragma unroll 1
        for (int i = 0; i < count; i++) {
            int value = flags[i];
#pragma unroll
            for (int round = 0; round < 100; round++)
                value = value * value ^ value >> 3;
            raised |= value;
        }
    }
}

KERNEL spin(const volatile int *flag, Deadline deadline)
{
    while (*flag == 0 && !*deadline) {
    }
}

// The halves of a warp wait in two places.
KERNEL spin_apart(volatile int *flags, Deadline deadline)
{
    if (threadIdx.x < 16) {
        while (flags[0] == 0 && !*deadline) {
        }
        flags[1] = 1;
    } else {
        while (atomicAdd((int *)&flags[1], 0) == 0 && !*deadline) {
        }
        flags[0] = 1;
    }
}

// One warp counts, while the others wait for it at a barrier and on a flag.
KERNEL count(volatile int *words, Deadline deadline)
{
    if (threadIdx.x < 32) {
        for (int steps = 0; !*deadline; steps++) {
            words[1] = steps;
            __nanosleep(200000);
        }
        words[0] = 1;
    } else if (threadIdx.x < 64) {
        while (words[0] == 0)
            __nanosleep(1000);
    }
    __syncthreads();
}

// Warp 0 counts its tries. Warp 1 waits as libcu++ does, which reads the clock, for an arrival that
// warp 0 owes it.
KERNEL wait_restlessly(volatile int *words, Deadline deadline)
{
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    if (threadIdx.x == 0)
        init(&barrier, 64);
    __syncthreads();
    int tries = 0;
    while (threadIdx.x < 32 && words[0] == 0 && !*deadline) // counts
        __nanosleep(min(++tries, 20000));
    barrier.arrive_and_wait(); // reads the clock
}

// CTA 1 gets one of two arrivals, from CTA 0, which goes on to the cluster's barrier.
__cluster_dims__(2) __global__ void meet(int *, Deadline deadline)
{
    __shared__ uint64_t ready;
    if (threadIdx.x == 0)
        mbarrier_init(&ready, 2);
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
    if (blockIdx.x == 0 && threadIdx.x == 0)
        asm volatile(
            "{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, 1;"
            "  mbarrier.arrive.shared::cluster.b64 _, [remote]; }" ::"r"(shared_address(&ready)));
    if (blockIdx.x == 1 && threadIdx.x < 32)
        mbarrier_wait(&ready, 0, deadline);
    if (blockIdx.x == 1)
        asm volatile("bar.sync 3, 64;");
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

static int seconds()
{
    return arguments[0] ? atoi(arguments[0]) : 15;
}

template <typename... Arguments>
static void run(int ctas, int threads, auto kernel, Arguments... rest)
{
    int *words = device_zeros(8);
    Deadline deadline = start_deadline(seconds());
    kernel<<<ctas, threads>>>(words, rest..., deadline);
    await_kernels(deadline);
}

static int ctas_that_fill_the_gpu(auto kernel)
{
    int on_each = 0;
    CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&on_each, kernel, 256, 0));
    return multiprocessors() * on_each;
}

static void long_loop_case()
{
    run(1, 32, poll_all, 3);
}

static void every_multiprocessor_case()
{
    run(ctas_that_fill_the_gpu(spin), 256, spin);
}

static void long_loop_everywhere_case()
{
    run(multiprocessors(), 64, poll_all, 3);
}

static void restless_case()
{
    run(1, 64, wait_restlessly);
}

static void divergent_case()
{
    run(1, 32, spin_apart);
}

static void cluster_case()
{
    run(2, 64, meet);
}

static void counting_case()
{
    run(1, 96, count);
}

static void host_work_case()
{
    Deadline passed = start_deadline(0);
    for (int i = 0; i < 2; i++) {
        spin<<<1, 32>>>(device_zeros(1), passed);
        sleep(i == 0 ? seconds() : 0);
    }
    await_kernels(passed);
}

int main(int, char **argv)
{
    return run_case(argv, {CASE(long_loop), CASE(every_multiprocessor), CASE(long_loop_everywhere),
                           CASE(restless), CASE(divergent), CASE(cluster), CASE(counting),
                           CASE(host_work)});
}
