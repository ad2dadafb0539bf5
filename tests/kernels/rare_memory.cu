// Memory, cluster and copy instructions that library kernels seldom use. Compiled for the decoder's
// tests, never run.
#include "architectures.cuh"

// %0 to %3 are words, %4 and %5 are pairs, %6 is a pointer, %7 and %8 are shared addresses, and %9
// is a cache policy.
#define PTX(text)                                                                                  \
    asm volatile("{ .reg .pred p; .reg .b128 wide; .reg .b16 half;" text "}"                       \
                 : "+r"(r0), "+r"(r1), "+r"(r2), "+r"(r3), "+l"(l0), "+l"(l1)                      \
                 : "l"(pointer), "r"(shared), "r"(barrier), "l"(policy)                            \
                 : "memory")

#if SM >= 90
#define IN_CLUSTERS __cluster_dims__(2, 1, 1)
#else
#define IN_CLUSTERS
#endif

#define KERNEL(name, lane, body)                                                                   \
    __global__ void IN_CLUSTERS name(unsigned *out, char *base, unsigned shared, unsigned barrier, \
                                     size_t policy)                                                \
    {                                                                                              \
        char *pointer = base + 16 * (lane);                                                        \
        unsigned r0 = out[lane], r1 = out[1], r2 = out[2], r3 = out[3];                            \
        size_t l0 = policy * r0, l1 = policy + r1;                                                 \
        shared += 16 * (lane);                                                                     \
        body;                                                                                      \
        out[threadIdx.x] = r0 + r1 + r2 + r3 + l0 % 7 + l1 % 9;                                    \
    }

// Each body is compiled with addresses that differ by lane, and with uniform ones.
#define KERNELS(name, body)                                                                        \
    KERNEL(name##_by_lane, threadIdx.x, body) KERNEL(name##_by_block, blockIdx.x, body)

KERNELS(atomics, {
    PTX("atom.global.inc.u32 %0, [%6], %1; atom.cas.b64 %4, [%6+8], %4, %5;"
        "atom.shared.exch.b64 %5, [%7], %4; atom.shared.cas.b32 %1, [%7+4], %0, %2;"
        "atom.shared.add.u32 %2, [%7], 1; red.shared.add.f32 [%7], %3; red.max.s64 [%6], %4;");
    SINCE(90,
          PTX("mov.b128 wide, {%4, %5}; atom.global.exch.b128 wide, [%6], wide;"
              "atom.cas.b128 wide, [%6], wide, wide; atom.shared.cas.b128 wide, [%7], wide, wide;"
              "mov.b128 {%4, %5}, wide;"));
    SINCE(90, PTX("atom.global.add.v4.f32 {%0, %1, %2, %3}, [%6], {%0, %1, %2, %3};"
                  "red.global.max.noftz.v2.bf16x2 [%6], {%0, %1};"));
    PTX("atom.add.noftz.f16x2 %0, [%6], %1;"
        "atom.add.f64 %4, [%6], %5; cvt.u16.u32 half, %0; atom.add.noftz.f16 half, [%6], half;"
        "atom.global.cas.b16 half, [%6], half, half; cvt.u32.u16 %1, half;");
    SINCE(80, PTX("atom.global.add.L2::cache_hint.u32 %2, [%6], %2, %9;"));
    SINCE(90,
          PTX("multimem.ld_reduce.global.add.v4.f32 {%0, %1, %2, %3}, [%6];"
              "multimem.ld_reduce.global.and.b64 %4, [%6]; multimem.red.global.add.u32 [%6], %0;"
              "multimem.st.global.v2.f32 [%6], {%1, %2};"));
})

KERNELS(caches, {
    SINCE(80, PTX("prefetch.global.L2::evict_last [%6+64]; discard.global.L2 [%6], 128;"
                  "applypriority.global.L2::evict_normal [%6], 128;"
                  "ld.global.nc.L1::no_allocate.L2::cache_hint.v2.u64 {%4, %5}, [%6], %9;"));
    SINCE(90, PTX("prefetch.tensormap [%6]; ld.acquire.cluster.s16 %2, [%6];"
                  "isspacep.shared::cluster p, %4; selp.b32 %2, %0, %2, p;"));
    PTX("prefetch.global.L1 [%6]; prefetchu.L1 [%6]; prefetch.local.L2 [%6];"
        "ldu.global.u32 %0, [%6]; ld.mmio.relaxed.sys.global.u32 %1, [%6];"
        "st.release.sys.u8 [%6], %3; ld.local.u32 %3, [%6]; st.local.u64 [%6], %4;");
    SINCE(80, PTX("createpolicy.fractional.L2::evict_first.b64 %4, 0.5; st.L2::cache_hint.u32 "
                  "[%6], %0, %4;"
                  "createpolicy.range.L2::evict_last.b64 %5, [%6], %1, %2;"));
    PTX("isspacep.local p, %6; selp.b32 %0, %1, %2, p; isspacep.const p, %5;"
        "selp.b32 %1, %0, %3, p; fence.sc.sys; fence.proxy.alias;");
    SINCE(90,
          PTX("fence.acq_rel.cluster; fence.proxy.async;"
              "fence.proxy.tensormap::generic.acquire.gpu [%6], 128;"
              "fence.proxy.tensormap::generic.release.gpu; fence.mbarrier_init.release.cluster;"));
})

#if SM >= 80
KERNELS(mbarriers, {
    PTX("mbarrier.init.shared.b64 [%7], %0; mbarrier.arrive.shared.b64 %4, [%7];"
        "mbarrier.arrive_drop.noComplete.shared.b64 %5, [%7], %2;"
        "mbarrier.pending_count.b64 %0, %5; mbarrier.test_wait.shared.b64 p, [%7], %4;"
        "selp.b32 %1, %0, %2, p;");
    SINCE(90, PTX("mbarrier.arrive.shared.b64 %4, [%7], %1; mbarrier.expect_tx.shared.b64 [%7], %3;"
                  "mbarrier.complete_tx.shared.b64 [%7], %3;"
                  "mbarrier.try_wait.parity.shared.b64 p, [%7], %1, 1000;"
                  "selp.b32 %2, %0, %1, p; mbarrier.arrive.release.cluster.shared::cluster.b64 _, "
                  "[%7];"));
    PTX("mbarrier.arrive.b64 %4, [%6]; mbarrier.inval.shared.b64 [%7];");
})

KERNELS(copies, {
    PTX("cp.async.ca.shared.global [%7], [%6], 4; cp.async.cg.shared.global [%7+16], [%6], 16, %0;"
        "cp.async.ca.shared.global.L2::cache_hint [%7+32], [%6+8], 8, %9; cp.async.commit_group;"
        "cp.async.mbarrier.arrive.shared.b64 [%8]; cp.async.mbarrier.arrive.noinc.shared.b64 [%7];"
        "cp.async.wait_group 1;");
})
#endif

#if SM >= 90
KERNELS(clusters, {
    PTX("barrier.cluster.arrive; mapa.shared::cluster.u32 %0, %7, %1;"
        "getctarank.shared::cluster.u32 %1, %0; ld.shared::cluster.u32 %2, [%0];"
        "atom.shared::cluster.add.u32 %3, [%0], %2; barrier.cluster.wait;"
        "st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%7], {%0, %1, %2, %3}, [%8];"
        "red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.add.u64"
        " [%7], %4, [%8];");
})

KERNELS(bulk_copies, {
    PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
        ".L2::cache_hint [%7], [%6], %0, [%8], 3, %9;"
        "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes"
        " [%7], [%8], 64, [%8];"
        "cp.async.bulk.global.shared::cta.bulk_group [%6], [%7], %1;"
        "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%6], [%7], %1;"
        "cp.reduce.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes.max.u32"
        " [%7], [%8], 64, [%8];"
        "cp.async.bulk.prefetch.L2.global [%6], %2; cp.async.bulk.commit_group;"
        "cp.async.bulk.wait_group.read 0;");
    PTX("cvt.u16.u32 half, %3;"
        "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%7], [%6, {%0}], [%8];"
        "cp.async.bulk.tensor.3d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
        ".multicast::cluster.L2::cache_hint [%7], [%6, {%0, %1, %2}], [%8], {half}, 3, %9;"
        "cp.async.bulk.tensor.5d.global.shared::cta.bulk_group [%6, {%0, %1, %2, %3, %0}], [%7];"
        "cp.reduce.async.bulk.tensor.2d.global.shared::cta.min.bulk_group [%6, {%0, %1}], [%7];"
        "cp.async.bulk.prefetch.tensor.2d.L2.global [%6, {%0, %1}];"
        "cp.async.bulk.prefetch.tensor.3d.L2.global.im2col [%6, {%0, %1, %2}], {half};"
        "tensormap.replace.tile.global_address.global.b1024.b64 [%6], %4;"
        "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned"
        " [%6], [%7], 128;");
})
#endif

KERNELS(matrices, {
    PTX("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%7];"
        "ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%1, %2}, [%7+64];"
        "movmatrix.sync.aligned.m8n8.trans.b16 %3, %0;");
    SINCE(90, PTX("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%7], {%2, %3};"));
})

// %4 is the texture or surface, and %5 holds nothing that matters.
KERNELS(textures, {
    PTX("tex.1d.v4.u32.s32 {%0, %1, %2, %3}, [%4, {%0}];"
        "tex.2d.v4.f32.f32 {%0, %1, %2, %3}|p, [%4, {%0, %1}], {%2, %3}; selp.b32 %0, %0, %1, p;"
        "tex.level.3d.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%0, %1, %2, %2}], %3;"
        "tex.a2d.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%0, %1, %2, %2}], {%1, %2}, %3;"
        "tex.level.acube.v2.f16x2.f32 {%0, %1}, [%4, {%0, %1, %2, %3}], %2;"
        "tex.2dms.v4.u32.s32 {%0, %1, %2, %3}, [%4, {%0, %1, %2, %2}];"
        "tex.grad.2d.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%0, %1}], {%2, %3}, {%1, %0};"
        "tex.grad.a1d.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%0, %1}], {%2}, {%3};"
        "tex.grad.3d.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%0, %1, %2, %2}], {%2, %3, %1, %1},"
        " {%1, %0, %3, %3};"
        "tld4.g.2d.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%0, %1}], {%2, %3};"
        "tld4.r.cube.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%0, %1, %2, %2}], %3;");
    PTX("txq.width.b32 %0, [%4]; txq.level.depth.b32 %1, [%4], %0; txq.num_samples.b32 %2, [%4];"
        "suq.height.b32 %3, [%4];");
    PTX("suld.b.2d.v4.b32.clamp {%0, %1, %2, %3}, [%4, {%0, %1}];"
        "suld.b.a2d.b64.zero %5, [%4, {%0, %1, %2, %2}]; suld.b.1d.b8.trap half, [%4, {%3}];"
        "sust.b.3d.v2.b64.trap [%4, {%0, %1, %2, %2}], {%5, %4};"
        "sust.b.a1d.b16.trap [%4, {%0, %1}], half; sust.p.1d.v2.b32.trap [%4, {%0}], {%1, %2};"
        "sured.b.add.2d.u64.trap [%4, {%0, %1}], %5; sured.p.max.1d.b32.trap [%4, {%0}], %1;");
})

// Here the handle is a parameter, which gives the forms that name it by a uniform register.
__global__ void uniform_handles(cudaTextureObject_t texture, cudaSurfaceObject_t surface,
                                float4 *out)
{
    float x = threadIdx.x, y = threadIdx.y;
    out[0] = tex1Dfetch<float4>(texture, threadIdx.x);
    out[1].x = tex2D<float>(texture, x, y) + texCubemapLod<float2>(texture, x, y, x, y).y;
    out[2] = tex2Dgather<float4>(texture, x, y, 2);
    out[3] = tex2DGrad<float4>(texture, x, y, {x, y}, {y, x});
    out[4] = surf3Dread<float4>(surface, threadIdx.x, threadIdx.y, threadIdx.z);
    surf2Dwrite(out[5].x, surface, threadIdx.x, threadIdx.y);
}
