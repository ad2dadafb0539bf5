// Every shape of matrix multiply. Compiled for the decoder's tests, never run.
#include "architectures.cuh"

// %0 to %7 are words, which the kernels multiply in place; %8 and %9 are pairs.
#define PTX(text)                                                                                  \
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %10, 0;" text "}"                                 \
                 : "+r"(r[0]), "+r"(r[1]), "+r"(r[2]), "+r"(r[3]), "+r"(r[4]), "+r"(r[5]),         \
                   "+r"(r[6]), "+r"(r[7]), "+l"(pairs[0]), "+l"(pairs[1])                          \
                 : "r"(flag))

#define D2 " {%0, %1}"
#define D4 " {%0, %1, %2, %3}"
#define D8 " {%0, %1, %2, %3, %4, %5, %6, %7}"
#define S1 " {%4}"
#define S2 " {%4, %5}"
#define S4 " {%4, %5, %6, %7}"
#define DENSE(shape, types, d, a, b)                                                               \
    PTX("mma.sync.aligned." shape ".row.col." types d "," a "," b "," d ";")
#define SPARSE(shape, types, d, a, b)                                                              \
    PTX("mma.sp::ordered_metadata.sync.aligned." shape ".row.col." types d "," a "," b "," d       \
        ", %7, 0;")
#define WARPGROUP(kind, rest)                                                                      \
    PTX("wgmma.fence.sync.aligned; wgmma.mma_async" kind rest ";"                                  \
        "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;")

#define KERNEL(name, body)                                                                         \
    __global__ void name(unsigned *data, size_t first, size_t second, unsigned flag)               \
    {                                                                                              \
        size_t pairs[2] = {first, second};                                                         \
        unsigned r[8];                                                                             \
        for (int i = 0; i < 8; i++)                                                                \
            r[i] = data[32 * i + threadIdx.x];                                                     \
        body;                                                                                      \
        data[threadIdx.x] = r[0] ^ r[1] ^ r[2] ^ r[3] ^ pairs[0];                                  \
    }

KERNEL(dense, {
    DENSE("m16n8k8", "f16.f16.f16.f16", D2, S2, S1);
    SINCE(80, DENSE("m16n8k16", "f32.bf16.bf16.f32", D4, S4, S2));
    DENSE("m8n8k4", "f16.f16.f16.f16", D4, S2, S2);
    SINCE(80, DENSE("m16n8k4", "f32.tf32.tf32.f32", D4, S2, S1));
    SINCE(80, DENSE("m16n8k8", "f32.tf32.tf32.f32", D4, S4, S2));
    SINCE(89, DENSE("m16n8k32", "f32.e4m3.e5m2.f32", D4, S4, S2));
    DENSE("m8n8k16", "s32.u8.s8.s32", D2, S1, S1);
    SINCE(80, DENSE("m16n8k16", "s32.s8.s8.s32", D4, S2, S1));
    SINCE(80, DENSE("m16n8k32", "satfinite.s32.u8.u8.s32", D4, S4, S2));
    DENSE("m8n8k32", "s32.u4.s4.s32", D2, S1, S1);
    SINCE(80, DENSE("m16n8k64", "s32.s4.s4.s32", D4, S4, S2));
    SINCE(80, DENSE("m8n8k128", "s32.b1.b1.s32.and.popc", D2, S1, S1));
    SINCE(80, DENSE("m16n8k128", "s32.b1.b1.s32.xor.popc", D4, S2, S1));
    SINCE(80, DENSE("m16n8k256", "s32.b1.b1.s32.and.popc", D4, S4, S2));
    if (flag > 1)
        DENSE("m16n8k8", "f32.f16.f16.f32", D4, S2, S1);
    SINCE(80, if (flag > 2) DENSE("m16n8k16", "f32.f16.f16.f32", D4, S4, S2));
    DENSE("m8n8k128", "s32.b1.b1.s32.xor.popc", D2, S1, S1);
    ON(SM < 90, DENSE("m8n8k4", "f32.f16.f16.f32", D8, S2, S2));
})

#if SM >= 80
KERNEL(sparse, {
    SPARSE("m16n8k16", "f16.f16.f16.f16", D2, S2, S2);
    SPARSE("m16n8k32", "f32.bf16.bf16.f32", D4, S4, S4);
    SPARSE("m16n8k8", "f32.tf32.tf32.f32", D4, S2, S2);
    SPARSE("m16n8k16", "f32.tf32.tf32.f32", D4, S4, S4);
    SINCE(89, SPARSE("m16n8k64", "f32.e4m3.e4m3.f32", D4, S4, S4));
    SPARSE("m16n8k32", "s32.s8.u8.s32", D4, S2, S2);
    SPARSE("m16n8k64", "s32.s8.s8.s32", D4, S4, S4);
    SPARSE("m16n8k128", "s32.u4.u4.s32", D4, S4, S4);
})

#define PAIRS2 " {%8, %9}"
#define PAIRS4 " {%8, %9, x, y}"
#define DOUBLES(shape, d, a, b)                                                                    \
    PTX(".reg .f64 x, y; mov.b64 x, {%0, %1}; mov.b64 y, {%2, %3}; mma.sync.aligned." shape        \
        ".row.col.f64.f64.f64.f64" d "," a "," b "," d "; mov.b64 {%0, %1}, x;")

KERNEL(doubles, {
    DOUBLES("m8n8k4", PAIRS2, " {x}", " {y}");
    SINCE(90, DOUBLES("m16n8k4", PAIRS4, PAIRS2, " {y}"));
    SINCE(90, DOUBLES("m16n8k8", PAIRS4, PAIRS4, PAIRS2));
    SINCE(90, DOUBLES("m16n8k16", PAIRS4, " {x, y, x, y, x, y, x, y}", PAIRS4));
})
#endif

#if SM == 90
KERNEL(warpgroups, {
    WARPGROUP(".sync.aligned.m64n16k16.f16.f16.f16", D4 "," S4 ", %9, p, -1, 1, 1");
    WARPGROUP(".sync.aligned.m64n8k8.f32.tf32.tf32", D4 ", %8, %9, 0, 1, -1");
    WARPGROUP(".sync.aligned.m64n8k32.f16.e4m3.e5m2", D2 ", %8, %9, p, 1, 1");
    WARPGROUP(".sync.aligned.m64n8k32.f32.e5m2.e5m2", D4 "," S4 ", %9, 1, 1, 1");
    WARPGROUP(".sync.aligned.m64n8k32.s32.u8.s8", D4 "," S4 ", %9, p");
    WARPGROUP(".sync.aligned.m64n8k256.s32.b1.b1.and.popc", D4 ", %8, %9, p");
    WARPGROUP(".sync.aligned.m64n8k256.s32.b1.b1.and.popc", D4 "," S4 ", %9, 1");
    WARPGROUP(".sp.sync.aligned.m64n8k32.f32.bf16.bf16", D4 ", %8, %9, %7, 1, p, 1, 1, 0, 0");
    WARPGROUP(".sp.sync.aligned.m64n8k16.f32.tf32.tf32", D4 "," S4 ", %9, %7, 0, p, 1, 1");
    WARPGROUP(".sp.sync.aligned.m64n8k64.f32.e4m3.e4m3", D4 "," S4 ", %9, %7, 0, p, 1, 1");
    WARPGROUP(".sp.sync.aligned.m64n8k64.s32.s8.s8", D4 ", %8, %9, %7, 0, p");
})
#endif
