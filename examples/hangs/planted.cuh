// What the planted hangs share. Each program hangs, unless its argument is "fixed".
#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

// Every wait also watches this flag, which the host sets after a deadline, so that no example
// keeps the GPU for long. It is in device memory, since a wait on the host's may be healthy.
using Deadline = const volatile int *;

inline void check(cudaError_t status)
{
    if (status != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(status));
        exit(2);
    }
}

inline bool wants_fix(int argc, char **argv)
{
    return argc > 1 && strcmp(argv[1], "fixed") == 0;
}

inline int *device_zeros(size_t count)
{
    int *words;
    check(cudaMalloc(&words, count * sizeof *words));
    check(cudaMemset(words, 0, count * sizeof *words));
    check(cudaDeviceSynchronize());
    return words;
}

inline Deadline start_deadline(int seconds = 15)
{
    int *flag = device_zeros(1);
    cudaStream_t stream;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    std::thread([=] {
        std::this_thread::sleep_for(std::chrono::seconds(seconds));
        const int raised = 1;
        cudaMemcpyAsync(flag, &raised, sizeof raised, cudaMemcpyHostToDevice, stream);
    }).detach();
    return flag;
}

// The program's exit status.
inline int await_kernels(Deadline deadline)
{
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
    int passed = 0;
    check(cudaMemcpy(&passed, (const int *)deadline, sizeof passed, cudaMemcpyDeviceToHost));
    puts(passed ? "hung until the deadline" : "finished");
    return passed;
}

__device__ inline uint32_t shared_address(const void *pointer)
{
    return uint32_t(__cvta_generic_to_shared(pointer));
}

__device__ inline void mbarrier_init(uint64_t *barrier, int arrivals)
{
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(barrier)), "r"(arrivals)
                 : "memory");
}

__device__ inline void mbarrier_arrive(uint64_t *barrier)
{
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(barrier)) : "memory");
}

__device__ inline void mbarrier_arrive_expecting(uint64_t *barrier, int bytes)
{
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(barrier)),
                 "r"(bytes)
                 : "memory");
}

// Waits for the end of the phase that has this parity.
__device__ inline void mbarrier_wait(uint64_t *barrier, int parity, Deadline deadline)
{
    int done;
    do {
        asm volatile("{ .reg .pred done;"
                     "  mbarrier.try_wait.parity.shared.b64 done, [%1], %2;"
                     "  selp.b32 %0, 1, 0, done; }"
                     : "=r"(done)
                     : "r"(shared_address(barrier)), "r"(parity)
                     : "memory");
    } while (!done && !*deadline);
}
