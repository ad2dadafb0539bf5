// Arithmetic that library kernels seldom use. Compiled for the decoder's tests, never run.
#include "architectures.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

// Runs PTX on fresh operands of every type, and keeps all of them alive.
#define PTX(text)                                                                                  \
    asm volatile("{ .reg .pred p, q; setp.ne.u32 p, %1, 0; setp.ne.u32 q, %2, 0;" text "}"         \
                 : "+r"(r0), "+r"(r1), "+r"(r2), "+h"(h0), "+h"(h1), "+l"(l0), "+l"(l1), "+f"(f0), \
                   "+f"(f1), "+d"(d0), "+d"(d1))

struct operands {
    unsigned r0, r1, r2;
    unsigned short h0, h1;
    unsigned long long l0, l1;
    float f0, f1;
    double d0, d1;
};

__device__ __forceinline__ operands exercise(operands in)
{
    auto [r0, r1, r2, h0, h1, l0, l1, f0, f1, d0, d1] = in;
    PTX("vabsdiff.u32.u32.u32.add %0, %1, %2, %0; vabsdiff4.u32.u32.u32.add %1, %0, %2, %1;");
    PTX("sad.s32 %0, %1, %2, %0; bfe.s32 %1, %0, %2, 5; bfi.b32 %2, %0, %1, %2, 3;");
    PTX("bmsk.wrap.b32 %0, %1, %2; szext.wrap.s32 %1, %0, %2; brev.b32 %2, %1;");
    PTX("bfind.shiftamt.u32 %0, %1; popc.b64 %1, %5; clz.b64 %2, %6; fns.b32 %0, %1, %2, 1;");
    PTX("dp2a.hi.s32.u32 %0, %1, %2, %0; dp4a.u32.s32 %1, %0, %2, %1; mul24.hi.s32 %2, %0, %1;");
    PTX("prmt.b32.f4e %0, %1, %2, %0; shf.l.wrap.b32 %1, %0, %2, %1; mad.hi.cc.u32 %2, %0, %1, %2;"
        "madc.hi.u32 %0, %1, %2, %0; mul.hi.u64 %5, %5, %6; div.s64 %6, %6, %5;");
    SINCE(90, PTX("add.s16x2 %0, %1, %2; min.relu.s16x2 %1, %0, %2; max.u16x2 %2, %0, %1;"));
    PTX("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %0; cvt.pack.sat.s16.s32 %1, %0, %2;"
        "cvt.pack.sat.s4.s32.b32 %2, %0, %1, %2; cvt.sat.u8.s32 %0, %2; cvt.sat.s16.s32 %3, %0;");
    SINCE(89, PTX("cvt.rn.satfinite.e4m3x2.f32 %3, %7, %8; cvt.rn.f16x2.e5m2x2 %0, %3;"
                  "cvt.rn.satfinite.relu.e5m2x2.f16x2 %4, %0;"));
    SINCE(80, PTX("cvt.rna.tf32.f32 %1, %7; cvt.rn.relu.bf16x2.f32 %0, %7, %8;"));
    SINCE(90, PTX("cvt.rz.relu.tf32.f32 %2, %8; cvt.rn.bf16.s64 %4, %5; cvt.rn.f16.bf16 %3, %4;"));
    PTX("cvt.rz.f16.f64 %3, %9; cvt.f64.f16 %10, %4;"
        "cvt.rzi.u64.f16 %6, %3; cvt.rmi.f16.f16 %3, %4;"
        "cvt.rpi.f64.f64 %9, %10; cvt.rni.s16.f64 %4, %9; cvt.rm.f32.u64 %7, %6;"
        "cvt.rzi.s64.f64 %5, %10;");
    PTX("ex2.approx.f16x2 %0, %1; tanh.approx.f16x2 %1, %0; sqrt.approx.f32 %7, %8;"
        "rsqrt.approx.f64 %9, %10; rcp.rn.f64 %10, %9; div.rn.f32 %8, %7, %8;");
    SINCE(
        80,
        PTX("fma.rn.relu.f16x2 %0, %1, %2, %0; max.NaN.bf16x2 %0, %1, %2; max.bf16x2 %0, %0, %2;"));
    SINCE(86, PTX("min.xorsign.abs.f16x2 %2, %0, %1;"));
    SINCE(90, PTX("fma.rn.oob.bf16x2 %1, %0, %2, %1; tanh.approx.bf16x2 %1, %1;"
                  "setp.gt.bf16x2 p|q, %0, %1; selp.b32 %2, %0, %1, q;"));
    PTX("set.lt.f16x2.f16x2 %1, %0, %2; setp.gt.f16x2 p|q, %0, %1; selp.b32 %2, %0, %1, q;");
    PTX("set.le.and.f32.f32 %7, %7, %8, p; testp.subnormal.f64 q, %9; selp.f64 %10, %9, %10, q;"
        "min.f64 %9, %9, %10; copysign.f32 %8, %7, %8; slct.f32.s32 %7, %7, %8, %0;");
    r0 = __vimax3_s32_relu(r0, r1, r2) + __viaddmin_u16x2(r0, r1, r2);
    bool low, high;
    r1 = __vibmax_s16x2(r0, r1, &low, &high);
    r2 += low + 2 * high + __vibmin_u32(r0, r2, &low) + low;
    return {r0, r1, r2, h0, h1, l0, l1, f0, f1, d0, d1};
}

__global__ void per_lane(operands *data)
{
    data[threadIdx.x] = exercise(data[threadIdx.x]);
}

// Operands from parameters let the compiler use the uniform datapath.
__global__ void per_warp(operands *data, operands start, int rounds)
{
    unsigned bits = start.r0;
    for (int i = 0; i < rounds; i++) {
        bits = __brev(bits) + __popc(bits ^ i) + __clz(bits) + __byte_perm(bits, i, start.r1);
        data[bits].r0 = threadIdx.x;
    }
    data[threadIdx.x] = exercise(start);
}

__global__ void many_predicates(const int *in, int *out, int flags)
{
    int mask = in[threadIdx.x];
#pragma unroll
    for (int i = 0; i < 24; i++) {
        if (mask >> i & 1)
            out[32 * i + threadIdx.x] = in[i];
        if (flags >> i & 1)
            out[64 * i] = mask;
    }
}
