// Long waits of every kind: hangs that are hard to see, and healthy programs that look like them.
#include "../../../examples/hangs/planted.cuh"
#include "cases.cuh"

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

static void long_loop_case()
{
    run(1, 32, poll_all, 3);
}

static void every_multiprocessor_case()
{
    run(multiprocessors(), 256, spin);
}

static void divergent_case()
{
    run(1, 32, spin_apart);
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
    return run_case(argv, {CASE(long_loop), CASE(every_multiprocessor), CASE(divergent),
                           CASE(counting), CASE(host_work)});
}
