// Control flow, barriers and warp-wide operations. Compiled for the decoder's tests, never run.
#include "architectures.cuh"

#include <cassert>
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cstdio>

#define PTX(text)                                                                                  \
    asm volatile("{ .reg .pred p, q; setp.ne.u32 p, %0, 0;" text "}"                               \
                 : "+r"(a), "+r"(b), "+r"(c), "+l"(wide)                                           \
                 :                                                                                 \
                 : "memory")

__global__ void warps(unsigned *data, size_t wide)
{
    unsigned a = data[threadIdx.x], b = data[1], c = data[2];
    PTX("match.any.sync.b64 %0, %3, -1; match.all.sync.b32 %1|q, %0, %2; selp.b32 %2, %0, %1, q;");
    SINCE(80, PTX("redux.sync.xor.b32 %0, %1, -1; redux.sync.min.s32 %1, %0, %2;"));
    SINCE(90, PTX("elect.sync %0|q, -1; @q add.u32 %1, %1, %0; elect.sync %0|p, %2; @p add.u32 %2, "
                  "%1, %0;"));
    PTX("vote.sync.uni.pred q, p, -1; vote.sync.ballot.b32 %0, q, %1; bar.warp.sync %2;"
        "activemask.b32 %2;");
    PTX("shfl.sync.up.b32 %0|q, %1, %2, %0, -1; @q shfl.sync.idx.b32 %1, %0, 3, %2, %1;"
        "shfl.sync.bfly.b32 %2, %0, %1, 31, -1;");
    PTX("bar.sync %0, %1; bar.arrive 2, %1; bar.arrive %0, 64; bar.red.popc.u32 %0, 1, p;"
        "bar.red.or.pred q, %1, %2, !p; @q barrier.sync 3; barrier.red.and.pred p, 4, q;"
        "selp.b32 %2, %0, %1, p;");
    PTX("nanosleep.u32 %0; nanosleep.u32 100; pmevent.mask 5; @p brkpt;");
    SINCE(90, PTX("griddepcontrol.wait; griddepcontrol.launch_dependents;"));
    PTX("mov.u32 %0, %%clock; mov.u64 %3, %%clock64; mov.u32 %1, %%clock_hi; add.u32 %2, %2, %0;"
        "mov.u32 %0, %%pm3; add.u32 %1, %1, %0; mov.u32 %0, %%warpid; add.u32 %2, %2, %0;"
        "mov.u32 %0, %%globaltimer_lo; add.u32 %1, %1, %0; mov.u32 %0, %%nsmid;");
    data[threadIdx.x] = a + b + c + wide % 5;
    if (a == b)
        __trap();
}

#if SM >= 90
__global__ void __launch_bounds__(384, 1) regrouping(unsigned *data)
{
    if (threadIdx.x < 128)
        asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    else
        asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    data[threadIdx.x] = 1;
}
#endif

__device__ __noinline__ int descend(int *data, int depth)
{
    return depth < 2 ? data[depth] : descend(data, depth - 1) * descend(data, data[depth]);
}

__device__ __noinline__ int scratch(int *data, int count)
{
    int *stack = (int *)alloca(count * sizeof *stack);
    for (int i = 0; i < count; i++)
        stack[data[i]] = i;
    return stack[data[0]];
}

__device__ int (*callees[])(int *, int) = {descend, scratch};

__device__ __forceinline__ int choose(int which, int value)
{
    asm volatile("{ cases: .branchtargets first, second, third; brx.idx %1, cases;"
                 "first: mul.lo.s32 %0, %0, %0; second: brev.b32 %0, %0; third: }"
                 : "+r"(value)
                 : "r"(which));
    return value;
}

__global__ void calls(int *data, int which)
{
    int value = callees[data[threadIdx.x]](data, which) + callees[which](data, threadIdx.x);
    value = choose(which, choose(data[threadIdx.x], value));
    assert(value != 7);
    int *heap = (int *)malloc(value);
    printf("%d %p\n", value, heap);
    free(heap);
}

__global__ void groups(int *data)
{
    namespace cg = cooperative_groups;
    if (data[threadIdx.x] & 1) {
        auto active = cg::coalesced_threads();
        auto part = cg::labeled_partition(active, data[threadIdx.x] >> 4);
        atomicAdd(data, cg::reduce(part, data[threadIdx.x], cg::plus<int>()));
    }
    cg::this_grid().sync();
    while (atomicCAS(data, 0, 1) != 0)
        continue;
}
