// Code whose shape decides a verdict of data_race.
#include <cstdio>

#define KERNEL extern "C" __global__ void

KERNEL waits(volatile int *flag)
{
    if (blockIdx.x)
        *flag = 1;
    else
        while (__any_sync(~0U, *flag == 0))
            __nanosleep(5);
}

KERNEL works_until_told(volatile int *stop, int *out)
{
    if (blockIdx.x)
        *stop = 1;
    else
        for (int i = 0; !*stop; i++)
            out[i] = i;
}

KERNEL tests_then_fences(volatile int *flag, int *out)
{
    if (blockIdx.x) {
        *flag = 1;
    } else if (*flag) {
        __threadfence();
        out[0] = out[1];
    }
}

KERNEL tests_once(volatile int *word, int *out)
{
    if (blockIdx.x)
        *word = 1;
    else if (*word > 5)
        *out = 1;
}

KERNEL searches(volatile int *words, int *out)
{
    if (blockIdx.x) {
        *words = 1;
    } else {
        int i = 0;
#pragma unroll 1
        while (words[i] != 7)
            i++;
        *out = i;
    }
}

KERNEL raises_maximum(volatile int *most, const int *values, int count)
{
#pragma unroll 1
    for (int i = 0; i < count; i++) {
        if (*most < values[i])
            *most = values[i];
    }
}

KERNEL reads_beside_swap(int *word, int *out)
{
    if (blockIdx.x)
        atomicCAS(word, 0, 1);
    else
        *out = *word;
}

KERNEL retries_swap(int *word)
{
    for (int old = *word, seen; (seen = atomicCAS(word, old, old * 3)) != old;)
        old = seen;
}

#define USE(pointer) asm volatile("st.u32 [%0], %1;" ::"l"(pointer), "r"(blockIdx.x) : "memory")

KERNEL own_block()
{
    int *block = (int *)malloc(256);
    USE(block + threadIdx.x);
    free(block);
}

KERNEL block_of_the_cluster()
{
    __shared__ int *block;
    if (threadIdx.x == 0)
        block = (int *)malloc(256);
    __syncthreads();
    USE(block + threadIdx.x);
    __syncthreads();
    if (threadIdx.x == 0)
        free(block);
}

KERNEL common_block(int **common)
{
    int *block = (int *)malloc(256);
    USE(block + 1);
    USE(*common);
    free(block);
}

KERNEL either_block(int *common, bool is_common)
{
    int *block = (int *)malloc(256);
    USE(is_common ? common : block);
    free(block);
}

KERNEL freed_block()
{
    int *block = (int *)malloc(256);
    free(block);
    USE(block);
    printf("done\n");
}

KERNEL prints(int *common)
{
    printf("before\n");
    USE(common);
    printf("after\n");
}

#define CLUSTER_EXCHANGE(name, arrival)                                                            \
    KERNEL name(int *word, int *out)                                                               \
    {                                                                                              \
        *word = 1;                                                                                 \
        asm volatile("barrier.cluster." arrival "; barrier.cluster.wait;" ::: "memory");           \
        *out = *word;                                                                              \
    }

CLUSTER_EXCHANGE(releases, "arrive")
CLUSTER_EXCHANGE(relaxes, "arrive.relaxed")

#define BULK_LOAD(name, fence)                                                                     \
    KERNEL name(int *word, unsigned at)                                                            \
    {                                                                                              \
        asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(at) : "memory");                    \
        *word = 1;                                                                                 \
        asm volatile(fence "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"     \
                           " [%1 + 128], [%0], 16, [%1];" ::"l"(word),                             \
                     "r"(at)                                                                       \
                     : "memory");                                                                  \
    }

BULK_LOAD(fences_global, "fence.proxy.async.global;")
BULK_LOAD(fences_all, "fence.proxy.async;")
BULK_LOAD(fences_shared, "fence.proxy.async.shared::cta;")
