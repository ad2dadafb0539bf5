// How the planted races are declared, and the waits that they share.
#pragma once

#include "../cases.cuh"

#include <cooperative_groups.h>
#include <cuda.h>

namespace cg = cooperative_groups;

struct Buffers {
    CUtensorMap map;    // of `data`, in boxes of TILE_WORDS
    CUtensorMap images; // of `data` too, for im2col transfers of TILE_WORDS
    uint32_t *data, *out, *flags;
};

struct Kernel {
    std::string name;
    void (*function)(Buffers);
    unsigned blocks, threads, cluster;
};

static std::vector<Kernel> kernels;

constexpr int TILE_WORDS = 256, TILE_BYTES = TILE_WORDS * 4, WORDS = 4096;

#define DEVICE __device__ __forceinline__
#define LISTED(name, ...)                                                                          \
    static bool name##_row = (kernels.push_back({#name, name, __VA_ARGS__}), true)
#define ENTRY(name, body, ...)                                                                     \
    KERNEL name(const __grid_constant__ Buffers b)                                                 \
    {                                                                                              \
        body(b, threadIdx.x);                                                                      \
    }                                                                                              \
    LISTED(name, __VA_ARGS__)
// The arguments are the blocks, their threads, and the blocks of a cluster.
#define TWINS(name, ...)                                                                           \
    template <bool FIXED> DEVICE void name(const Buffers &b, unsigned t);                          \
    ENTRY(name##_racy, name<false>, __VA_ARGS__);                                                  \
    ENTRY(name##_fixed, name<true>, __VA_ARGS__);                                                  \
    template <bool FIXED> DEVICE void name(const Buffers &b, unsigned t)
#define SINGLE(name, ...)                                                                          \
    DEVICE void name##_body(const Buffers &b, unsigned t);                                         \
    ENTRY(name, name##_body, __VA_ARGS__);                                                         \
    DEVICE void name##_body(const Buffers &b, unsigned t)
#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")

__shared__ alignas(1024) uint32_t tile[4 * TILE_WORDS];
__shared__ alignas(8) uint64_t full, empty;

DEVICE uint32_t at(const void *shared)
{
    return __cvta_generic_to_shared(shared);
}

DEVICE void set_up_barriers(unsigned full_count, unsigned empty_count = 1)
{
    if (threadIdx.x == 0) {
        PTX("mbarrier.init.shared.b64 [%0], %1;", "r"(at(&full)), "r"(full_count));
        PTX("mbarrier.init.shared.b64 [%0], %1;", "r"(at(&empty)), "r"(empty_count));
        PTX("fence.proxy.async;");
    }
    __syncthreads();
}

DEVICE void arrive(uint64_t &barrier)
{
    PTX("mbarrier.arrive.shared.b64 _, [%0];", "r"(at(&barrier)));
}

DEVICE void expect(uint64_t &barrier, unsigned bytes)
{
    PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(at(&barrier)), "r"(bytes));
}

DEVICE void wait(uint64_t &barrier, unsigned parity)
{
    long long deadline = clock64() + DEADLINE / 10;
    for (uint32_t done = 0; !done && clock64() < deadline;)
        asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2;"
                     "selp.u32 %0, 1, 0, p;}"
                     : "=r"(done)
                     : "r"(at(&barrier)), "r"(parity)
                     : "memory");
}

DEVICE void await_value(volatile uint32_t *flag, uint32_t value)
{
    long long deadline = clock64() + DEADLINE / 10;
    while (*flag != value && clock64() < deadline)
        __nanosleep(500);
}
