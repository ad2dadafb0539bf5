// What Blackwell adds. Compiled for the decoder's tests, never run.
#include "architectures.cuh"

// %0 to %7 are words and %8 and %9 are pairs. %10 and %11 are the same in every lane.
#define PTX(text)                                                                                  \
    asm volatile("{ .reg .pred p; .reg .b8 b; .reg .b16 h, g; .reg .b128 q;"                       \
                 "setp.ne.u32 p, %10, 0; mov.b32 {h, g}, %7;" text "}"                             \
                 : "+r"(r[0]), "+r"(r[1]), "+r"(r[2]), "+r"(r[3]), "+r"(r[4]), "+r"(r[5]),         \
                   "+r"(r[6]), "+r"(r[7]), "+l"(pairs[0]), "+l"(pairs[1])                          \
                 : "r"(word), "l"(pair))

#define KERNEL(name, condition, ...)                                                               \
    __global__ void name(unsigned *data, size_t *wide, unsigned word, size_t pair)                 \
    {                                                                                              \
        size_t pairs[2] = {wide[threadIdx.x], wide[threadIdx.x + 32]};                             \
        unsigned r[8];                                                                             \
        for (int i = 0; i < 8; i++)                                                                \
            r[i] = data[32 * i + threadIdx.x];                                                     \
        ON(condition, __VA_ARGS__);                                                                \
        for (int i = 0; i < 8; i++)                                                                \
            data[32 * i + threadIdx.x] = r[i];                                                     \
        wide[threadIdx.x] = pairs[0] ^ pairs[1];                                                   \
    }

#define HAS_TENSOR_MEMORY (SM >= 100 && SM < 120)
#define R1 " {%0}"
#define R2 " {%0, %1}"
#define R4 " {%0, %1, %2, %3}"
#define R8 " {%0, %1, %2, %3, %4, %5, %6, %7}"
#define UPPER2 " {%4, %5}"
#define UPPER4 " {%4, %5, %6, %7}"

#define MOVE(shape, registers)                                                                     \
    PTX("tcgen05.ld.sync.aligned." shape ".b32" registers ", [%10];"                               \
        "tcgen05.wait::ld.sync.aligned;"                                                           \
        "tcgen05.st.sync.aligned." shape ".b32 [%10 + 0x200020]," registers ";"                    \
        "tcgen05.wait::st.sync.aligned;")

KERNEL(tensor_memory, HAS_TENSOR_MEMORY, {
    PTX("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%10], 64;"
        "tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;");
    MOVE("32x32b.x1", R1);
    MOVE("16x64b.x4", R4);
    MOVE("16x128b.x4", R8);
    MOVE("16x256b.x1", R4);
    PTX("tcgen05.ld.sync.aligned.16x32bx2.x2.pack::16b.b32" R2 ", [%10], 16;"
        "tcgen05.wait::ld.sync.aligned;"
        "tcgen05.st.sync.aligned.16x32bx2.x2.unpack::16b.b32 [%10], 16," R2 ";");
    PTX("tcgen05.fence::before_thread_sync; tcgen05.cp.cta_group::1.128x256b [%10], %11;"
        "tcgen05.shift.cta_group::1.down [%10]; tcgen05.fence::after_thread_sync;");
    PTX("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %10, 64;");
})

KERNEL(reduced_load, HAS_TENSOR_MEMORY &&SM > 100, {
    PTX("tcgen05.ld.red.sync.aligned.32x32b.x2.max.f32" R2 ", %2, [%10];"
        "tcgen05.ld.red.sync.aligned.16x32bx2.x2.min.s32" UPPER2 ", %3, [%10], 16;"
        "tcgen05.wait::ld.sync.aligned;");
})

// A is in shared memory, then in tensor memory.
#define MULTIPLY(kind, rest)                                                                       \
    PTX("tcgen05.mma" kind " [%10], %11, %11, " rest ";"                                           \
        "tcgen05.mma" kind " [%10], [%10 + 64], %11, " rest ";")
#define SCALES "%10, [%10 + 8], [%10 + 16], p"

KERNEL(one_block, HAS_TENSOR_MEMORY, {
    MULTIPLY(".cta_group::1.kind::f16", "%10," R4 ", p");
    MULTIPLY(".sp.cta_group::1.kind::tf32", "[%10 + 4], %10, p");
    MULTIPLY(".cta_group::1.kind::f8f6f4", "%10, p");
    ON(SM != 103, MULTIPLY(".cta_group::1.kind::i8", "%10, p"));
    MULTIPLY(".ws.cta_group::1.kind::f16", "%10, p, %11");
    MULTIPLY(".cta_group::1.kind::mxf8f6f4.block_scale", SCALES);
    MULTIPLY(".cta_group::1.kind::mxf4nvf4.block_scale.block16", SCALES);
    PTX("tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%10];");
})

KERNEL(two_blocks, HAS_TENSOR_MEMORY, {
    PTX("tcgen05.alloc.cta_group::2.sync.aligned.shared::cta.b32 [%10], 512;");
    MULTIPLY(".cta_group::2.kind::f16", "%10," R8 ", p");
    PTX("tcgen05.commit.cta_group::2.mbarrier::arrive::one.multicast::cluster.b64 [%11], h;");
    PTX("cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes.cta_group::2"
        " [%10], [%11, {%10}], [%10];");
    PTX("tcgen05.dealloc.cta_group::2.sync.aligned.b32 %10, 512;");
})

#define TENSOR_LOAD(mode, coordinates, rest)                                                       \
    PTX("cp.async.bulk.tensor." mode ".shared::cta.global.mbarrier::complete_tx::bytes"            \
        " [%10], [%11, " coordinates "], [%10]" rest ";"                                           \
        "cp.async.bulk.prefetch.tensor." mode ".L2.global [%11, " coordinates "]" rest ";")
#define FOUR_ROWS "{%0, %1, %2, %3, %4}"

KERNEL(tensor_copies, HAS_TENSOR_MEMORY, {
    TENSOR_LOAD("2d.tile::gather4", FOUR_ROWS, "");
    TENSOR_LOAD("3d.im2col::w", "{%0, %1, %2}", ", {h, g}");
    TENSOR_LOAD("3d.im2col::w::128", "{%0, %1, %2}", ", {h, g}");
    PTX("cp.async.bulk.tensor.2d.global.shared::cta.tile::scatter4.bulk_group"
        " [%11, " FOUR_ROWS "], [%10];");
})

KERNEL(memory, SM >= 100, {
    PTX("ld.global.v8.b32" R8 ", [%8 + 64]; st.global.v8.b32 [%9 + 32]," R8 ";");
    PTX("ld.global.v8.b32 {_, %0, _, %1, _, _, %2, _}, [%8];"
        "st.global.v8.b32 [%9], {%0, %1, %2, _, _, _, _, _};");
    PTX("st.bulk.weak.shared::cta [%10], 256, 0;");
    PTX("cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%11], [%10], 64, h;");
    PTX("st.async.release.gpu.global.b32 [%8], %0; red.async.release.gpu.global.add.u32 [%9], %1;");
    PTX("fence.proxy.tensormap::generic.acquire.gpu [%11], 128;");
    PTX("ldmatrix.sync.aligned.m16n16.x1.trans.shared.b8" R2 ", [%2];"
        "ldmatrix.sync.aligned.m16n16.x2.trans.shared.b8x16.b4x16_p64" UPPER4 ", [%0];"
        "ldmatrix.sync.aligned.m8n16.x2.shared.b8x16.b6x16_p32" R2 ", [%3];"
        "stmatrix.sync.aligned.m16n8.x4.trans.shared.b8 [%1]," UPPER4 ";");
})

KERNEL(work_stealing, SM >= 100, {
    PTX("clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128"
        " [%0], [%1];");
    PTX("clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128"
        " [%2], [%3]; ld.shared.b128 q, [%10];"
        "clusterlaunchcontrol.query_cancel.get_first_ctaid::x.b32.b128 %0, q;");
})

KERNEL(arithmetic, SM >= 100, {
    PTX("add.f32x2 %8, %8, %9; mul.f32x2 %9, %8, %11; fma.rn.f32x2 %8, %8, %9, %11;");
    PTX("max.f32 %0, %1, %2, %3; add.f32.bf16 %1, h, %0; fma.rn.f32.f16 %2, h, g, %1;");
    PTX("cvt.rn.satfinite.e2m1x2.f32 b, %0, %1; cvt.rn.f16x2.e2m1x2 %3, b;");
    PTX("cvt.rz.ue8m0x2.f32 h, %3, %4; cvt.rn.bf16x2.ue8m0x2 %5, h;");
    PTX("max.s64 %8, %8, %9; setp.lt.u64 p, %8, %11; selp.b64 %9, %9, 5, p;");
    ON(SM < 110, PTX("redux.sync.max.abs.f32 %6, %5, -1; cvt.rs.bf16x2.f32 %7, %6, %5, %4;"
                     "cvt.rs.satfinite.e4m3x4.f32 %4," R4 ", %7;"));
})

// Arithmetic on the kernel's arguments, which sm_120 does on the uniform datapath.
__global__ void uniform(float *out, float a, float b, int i, long long j, long long k)
{
    float x = fmaxf(fmaf(a, b, 3.0F) * a + static_cast<float>(i), b);
    float y = x > a ? floorf(x) : b;
    out[min(j, k) + abs(i) + max(static_cast<int>(y), i) + threadIdx.x] = y;
}

#define SCALED(kind, types, b, rest)                                                               \
    PTX("mma" kind ".row.col.f32." types R4 "," UPPER4 "," b "," R4 rest                           \
        ", %6, {0, 1}, %7, {0, 0};")
#define SPARSE ".sp::ordered_metadata.sync.aligned"
#define MXF8 ".kind::mxf8f6f4.block_scale.scale_vec::1X"
#define NVF4 ".kind::mxf4nvf4.block_scale.scale_vec::4X"

KERNEL(scaled_matrices, SM >= 120, {
    PTX("mma.sync.aligned.m16n8k32.row.col.kind::f8f6f4.f16.e3m2.e2m1.f16" R2 "," UPPER4 "," UPPER2
        "," R2 ";");
    SCALED(".sync.aligned.m16n8k32" MXF8, "e4m3.e2m3.f32.ue8m0", UPPER2, "");
    SCALED(SPARSE ".m16n8k64" MXF8, "e4m3.e2m3.f32.ue8m0", UPPER4, ", %5, 0");
    SCALED(".sync.aligned.m16n8k64" NVF4, "e2m1.e2m1.f32.ue4m3", UPPER2, "");
    SCALED(SPARSE ".m16n8k128" NVF4, "e2m1.e2m1.f32.ue4m3", UPPER4, ", %5, 0");
})

__global__ void uniform_product(float *data, float a, float b, float c)
{
    data[threadIdx.x] *= fmaf(a, b, c);
}
