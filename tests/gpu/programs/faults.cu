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
    variable[threadIdx.x] = data[threadIdx.x] + pinned[threadIdx.x];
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

template <typename... Arguments>
static void run(void (*kernel)(uint32_t *, uint32_t *, Arguments...), Arguments... rest)
{
    uint32_t *pinned;
    CHECK(cudaMallocHost(&pinned, 4096));
    kernel<<<4, 64>>>(device_words(64), pinned, rest...);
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
    // Others of its size are kept, so that nothing takes its place.
    uint32_t *words = device_words(16 << 20);
    device_words(64);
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
    return run_case(argv, {CASE(null), CASE(freed), CASE(host_pointer), CASE(misaligned),
                           CASE(shared), CASE(trap), CASE(assertion)});
}
