// Has ptxas emit what probes are made of. Each of the first kernels reads one fact from bank 0.
#include <cstdint>

__constant__ int table[4];

extern "C" __global__ void stack_pointer(uint32_t *out)
{
    *out = 1;
}

extern "C" __global__ void block_size(uint32_t *out)
{
    *out = blockDim.x;
}

extern "C" __global__ void grid_size(uint32_t *out)
{
    *out = gridDim.x;
}

extern "C" __global__ void constant_window(const int **out)
{
    *out = table;
}

#if __CUDA_ARCH__ >= 900
extern "C" __global__ void cluster_size(uint32_t *out)
{
    asm volatile("mov.u32 %0, %%cluster_nctarank;" : "=r"(*out));
}

extern "C" __global__ void elects(uint32_t *out)
{
    asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p;}" : "=r"(*out));
}
#endif

extern "C" __global__ void accesses(uint32_t *words, uint64_t *pairs)
{
    uint32_t word;
    uint64_t pair;
    volatile uint64_t spilled[2];
    words += threadIdx.x;
    pairs += threadIdx.x;
    asm volatile("ld.relaxed.sys.global.u32 %0, [%1];" : "=r"(word) : "l"(words));
    asm volatile("ld.relaxed.sys.global.u64 %0, [%1];" : "=l"(pair) : "l"(pairs));
    spilled[word % 2] = pair;
    asm volatile("atom.relaxed.gpu.global.add.u32 %0, [%1], %0;" : "+r"(word) : "l"(words));
    asm volatile("red.relaxed.gpu.global.add.u64 [%0], %1;" ::"l"(pairs), "l"(pair));
    asm volatile("st.release.sys.global.u32 [%0], %1;" ::"l"(words), "r"(word));
    asm volatile("st.relaxed.sys.global.u64 [%0], %1;" ::"l"(pairs), "l"(spilled[word % 2]));
    asm volatile("st.volatile.global.v2.u64 [%0], {%1, %1};" ::"l"(pairs + 2), "l"(pair));
}
