// Addresses whose pointers can be followed back to a parameter, or cannot.
#include <cstdint>

#define KERNEL extern "C" __global__ void

KERNEL copies(float *to, const float *from)
{
    to[threadIdx.x] = from[blockIdx.x];
}

KERNEL strides(float *to, int64_t offset, int64_t stride, int count)
{
#pragma unroll 1
    for (float *at = to + offset; count-- > 0; at += stride)
        *at = 0;
}

KERNEL gathers(float *to, const float *from, const int64_t *indices)
{
    to[threadIdx.x] = from[indices[threadIdx.x]];
}

KERNEL follows_a_table(float *const *table, int64_t offset)
{
    ((char *)table[blockIdx.x])[offset] = 0;
}

KERNEL chooses(float *one, float *other)
{
    (threadIdx.x < 5 ? one : other)[blockIdx.x] = 0;
}

KERNEL chooses_a_loaded_one(float *one, float *const *table)
{
    (threadIdx.x < 5 ? one : table[threadIdx.x])[blockIdx.x] = 0;
}

KERNEL rebases(char *const *table, const char *old_base, const char *inner)
{
    table[threadIdx.x][inner - old_base] = 0;
}

KERNEL divides_between(float *to, const float *from, float divisor)
{
    to[threadIdx.x] = from[threadIdx.x] / divisor;
    to[threadIdx.x + 1000] = divisor / from[threadIdx.x + 1000];
}

KERNEL guards_its_loads(float *to, const float *one, const float *other, int count)
{
    float sum[4] = {};
    for (int i = 0; i < 4; i++) {
        int at = threadIdx.x + 128 * i;
        if (at < count)
            sum[i] = one[at] + other[at];
    }
    *to = sum[0] * sum[1] + sum[2] * sum[3];
}

#if __CUDA_ARCH__ >= 800
KERNEL copies_in_part(const char *from, int size)
{
    __shared__ alignas(16) char tile[32];
    uint32_t to = uint32_t(__cvta_generic_to_shared(tile));
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from));
    asm volatile("cp.async.cg.shared.global [%0 + 16], [%1 + 16], 16, %2;" ::"r"(to), "l"(from),
                 "r"(size));
}
#endif
