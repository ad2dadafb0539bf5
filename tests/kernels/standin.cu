// For the stand-in driver, which knows these variables and takes every parameter to have 8 bytes.
__device__ long total;
__constant__ int factor;
#ifdef LARGE
__device__ char padding[100000] = {1};
#endif

#ifdef SIZED
#define SHAPE __block_size__((64, 1, 1), (2, 1, 1))
#else
#define SHAPE
#endif

extern "C" __global__ void SHAPE scale(long *out, long count)
{
    if (threadIdx.x < count)
        out[threadIdx.x] *= factor;
#ifdef CLOCKED
    out[0] = clock();
#endif
#ifdef __CUDA_ARCH_FEAT_SM100_ALL
    long a, b, c, d;
    unsigned low, high;
    asm volatile("ld.global.v4.b64 {%0, %1, %2, %3}, [%4];"
                 : "=l"(a), "=l"(b), "=l"(c), "=l"(d)
                 : "l"(out + 4 * threadIdx.x));
    asm volatile("tcgen05.ld.sync.aligned.32x32b.x2.b32 {%0, %1}, [%2];"
                 "tcgen05.wait::ld.sync.aligned;"
                 : "=r"(low), "=r"(high)
                 : "r"((unsigned)count));
    out[0] = a + b + c + d + low + high;
#endif
#ifdef CANCELS
    asm volatile("clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes"
                 ".b128 [%0], [%0 + 16];" ::"r"((unsigned)count));
#endif
#ifdef HALVES
    unsigned halves;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;"
        : "=r"(halves)
        : "f"(((float *)out)[8]), "f"(((float *)out)[9]));
    ((unsigned *)out)[10] = halves;
#endif
#ifdef VARIANT
    for (long i = 0; i < count; i++)
        out[i] += out[out[i]] + total;
#endif
}

__global__ void add_up(const long *values, long index)
{
    total += values[index];
}

#ifdef MANY
#define FILLER(n)                                                                                  \
    extern "C" __global__ void filler_##n(long *out, long count)                                   \
    {                                                                                              \
        _Pragma("unroll") for (int i = 0; i < 80; i++) out[i * count] += n;                        \
    }
#define FIVE(tens, a, b, c, d, e)                                                                  \
    FILLER(tens##a) FILLER(tens##b) FILLER(tens##c) FILLER(tens##d) FILLER(tens##e)
#define TEN(tens) FIVE(tens, 0, 1, 2, 3, 4) FIVE(tens, 5, 6, 7, 8, 9)
TEN(1)
TEN(2)
TEN(3)
TEN(9)
#endif

#ifdef POLLING
extern "C" __global__ void spin(const volatile long *flag, long unused)
{
    while (*flag == 0) {
    }
}

extern "C" __global__ void await_flag(const volatile long *flag, long limit)
{
#pragma unroll 1
    for (long tries = 0; *flag == 0 && tries != limit; tries++) {
    }
}
#endif
