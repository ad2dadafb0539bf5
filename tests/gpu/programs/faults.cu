// Kernels that fault. Warp 1 of CTA 2 is the guilty one, in its lane 5.
#include "cases.cuh"

#include <cassert>

__device__ uint32_t variable[512];

__device__ bool is_guilty()
{
    return blockIdx.x == 2 && threadIdx.x == 37;
}

// Every warp first makes sound accesses of several kinds, which must not be blamed.
__device__ void warm_up(uint32_t *data, uint32_t *pinned)
{
    __shared__ uint32_t shared[64];
    uint32_t local[2] = {1, 2};
    shared[threadIdx.x] = 3;
    uint32_t *volatile generic[] = {local, &shared[threadIdx.x], data};
    variable[threadIdx.x] = *generic[threadIdx.x % 3] + pinned[threadIdx.x];
}

KERNEL store(uint32_t *data, uint32_t *pinned, uint32_t *target)
{
    warm_up(data, pinned);
    *(is_guilty() ? target : &data[threadIdx.x]) = 1; // faults: store
}

KERNEL overrun_shared(uint32_t *data, uint32_t *pinned, uint32_t index)
{
    __shared__ volatile uint32_t tile[64];
    warm_up(data, pinned);
    tile[is_guilty() ? index : threadIdx.x] = 1; // faults: overrun_shared
    __syncthreads();
    data[threadIdx.x] = tile[63 - threadIdx.x];
}

KERNEL trap(uint32_t *data, uint32_t *pinned)
{
    warm_up(data, pinned);
    if (is_guilty())
        asm volatile("trap;"); // faults: trap
}

KERNEL assertion(uint32_t *data, uint32_t *pinned)
{
    warm_up(data, pinned);
    assert(!is_guilty()); // faults: assertion
}

static uint32_t *data, *pinned;

static void run(auto kernel, auto... rest)
{
    kernel<<<4, 64>>>(data, pinned, rest...);
    printf("status=%d\n", cudaDeviceSynchronize());
    fflush(stdout);
    abort(); // as many programs do, so no exit handler runs
}

static void null_case()
{
    run(store, (uint32_t *)nullptr);
}

static void freed_case()
{
    // Loading the kernel later might take the freed addresses.
    cudaFuncAttributes attributes;
    CHECK(cudaFuncGetAttributes(&attributes, store));
    uint32_t *words = device_words(16 << 20);
    CHECK(cudaFree(words));
    printf("address=%zu\n", size_t(words + (8 << 20)));
    run(store, words + (8 << 20));
}

static void host_pointer_case()
{
    uint32_t *words = (uint32_t *)calloc(4, sizeof *words);
    printf("address=%zu\n", size_t(words));
    run(store, words);
}

static void misaligned_case()
{
    run(store, (uint32_t *)((char *)device_words(64) + 2));
}

static void shared_case()
{
    run(overrun_shared, 1u << 20);
}

static void trap_case()
{
    run(trap);
}

static void assertion_case()
{
    run(assertion);
}

int main(int, char **argv)
{
    data = device_words(64);
    CHECK(cudaMallocHost(&pinned, 4096));
    return run_case(argv, {CASE(null), CASE(freed), CASE(host_pointer), CASE(misaligned),
                           CASE(shared), CASE(trap), CASE(assertion)});
}
