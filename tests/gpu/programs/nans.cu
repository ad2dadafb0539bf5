// Kernels that make a NaN or an infinity in one known lane, and kernels that make none.
#include "cases.cuh"

#include <cfloat>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

enum {
    THREADS = 96,
    LARGE = 37, // the thread whose input is 100; the others' lie between 1 and 2
};

__device__ float warp_sum(float value)
{
    for (int step = 16; step > 0; step /= 2)
        value += __shfl_xor_sync(~0U, value, step);
    return value;
}

__device__ float warp_max(float value)
{
    for (int step = 16; step > 0; step /= 2)
        value = fmaxf(value, __shfl_xor_sync(~0U, value, step));
    return value;
}

KERNEL softmax_naive(const float *in, float *out, float)
{
    float weight = __expf(in[threadIdx.x]);
    out[threadIdx.x] = __fdividef(weight, warp_sum(weight));
}

KERNEL softmax_shifted(const float *in, float *out, float)
{
    float weight = __expf(in[threadIdx.x] - warp_max(in[threadIdx.x]));
    out[threadIdx.x] = __fdividef(weight, warp_sum(weight));
}

// Infinities that the program asks for, and a NaN that it is given, pass through unreported.
KERNEL only_passes_on(const float *in, float *out, float scale)
{
    float masked = threadIdx.x % 3 ? in[threadIdx.x] : -INFINITY;
    out[threadIdx.x] = __expf(masked / 64 - scale) + in[THREADS + threadIdx.x % 2] * scale;
}

KERNEL overwrites_its_input(const float *in, float *out, float)
{
    float power = in[threadIdx.x];
#pragma unroll 1
    for (int i = 0; i < 6; i++)
        power *= power;
    out[threadIdx.x] = power;
}

// The guard is off in the one lane that would overflow.
KERNEL guarded_off(const float *in, float *out, float)
{
    float value = in[threadIdx.x];
    asm("{.reg .pred p; setp.lt.f32 p, %0, 50.0; @p mul.f32 %0, %0, 1e37;}" : "+f"(value));
    out[threadIdx.x] = value;
}

KERNEL doubles(const float *in, float *out, float)
{
    ((double *)out)[threadIdx.x] = in[threadIdx.x] * 1e307;
}

KERNEL narrows_a_double(const float *in, float *out, float)
{
    out[threadIdx.x] = float(in[threadIdx.x] * 1e37);
}

KERNEL packs_halves(const float *in, float *out, float scale)
{
    ((half2 *)out)[threadIdx.x] = __floats2half2_rn(scale, in[threadIdx.x] * 1000);
}

// The low half holds an infinity all along, which must not hide the high half's.
KERNEL multiplies_halves(const float *in, float *out, float)
{
    half2 pair = __floats2half2_rn(in[THREADS + 1], in[threadIdx.x] * 4);
    ((half2 *)out)[threadIdx.x] = pair * __high2half2(pair);
}

KERNEL multiplies_bfloats(const float *in, float *out, float scale)
{
    nv_bfloat162 pair = __floats2bfloat162_rn(in[threadIdx.x] * 1e18F, scale);
    ((nv_bfloat162 *)out)[threadIdx.x] = pair * pair;
}

KERNEL takes_a_root(const float *in, float *out, float scale)
{
    out[threadIdx.x] = rsqrtf(scale - in[threadIdx.x]);
}

// Enough events to fill several chunks, from a divergent path.
KERNEL overflows_often(const float *in, float *out, float)
{
#pragma unroll 1
    for (int i = 0; i < (threadIdx.x % 2 ? 100 : 3); i++)
        out[threadIdx.x] = (in[threadIdx.x] + float(i % 2)) * 1e37F;
}

// Masks as attention has them: the lowest float, which is then scaled, and -1e9 made a half.
KERNEL masks_scores(const float *in, float *out, float)
{
    float score = in[threadIdx.x] + (threadIdx.x % 3 ? 0 : -FLT_MAX);
    half narrow = in[threadIdx.x] + (threadIdx.x % 3 ? 0 : -1e9F);
    out[threadIdx.x] = __expf(score - 100) + (narrow < half(0));
}

// One thread's maximum is masked too, as in a row that has no other score.
KERNEL masks_a_whole_row(const float *in, float *out, float scale)
{
    float score = (in[threadIdx.x] + (threadIdx.x % 3 == 1 ? -FLT_MAX : 0)) * scale;
    out[threadIdx.x] = __fadd_rn(score, -(in[threadIdx.x] > 50 ? score : 0));
}

KERNEL root_of_zero(const float *in, float *out, float)
{
    out[threadIdx.x] = sqrtf(100 - in[threadIdx.x]);
}

// Every warp overflows on the way to a sigmoid of 0, and one then makes a NaN of its own.
KERNEL sigmoid_before_a_nan(const float *in, float *out, float scale)
{
    float gate = __fdividef(1, 1 + __expf(100 * in[threadIdx.x]));
    out[threadIdx.x] = rsqrtf(gate + scale - in[threadIdx.x]);
}

KERNEL takes_a_logarithm(const float *in, float *out, float scale)
{
    out[threadIdx.x] = logf(scale - in[threadIdx.x]);
}

KERNEL logarithm_of_zero(const float *in, float *out, float)
{
    out[threadIdx.x] = logf(100 - in[threadIdx.x]);
}

KERNEL double_logarithm_of_zero(const float *in, float *out, float)
{
    ((double *)out)[threadIdx.x] = log(100.0 - in[threadIdx.x]);
}

KERNEL power_of_a_negative(const float *in, float *out, float scale)
{
    out[threadIdx.x] = powf(scale - in[threadIdx.x], scale / 10);
}

KERNEL power_overflows(const float *in, float *out, float scale)
{
    out[threadIdx.x] = powf(in[threadIdx.x], scale * 20);
}

KERNEL divides_by_zero(const float *in, float *out, float scale)
{
    out[threadIdx.x] = scale / (100 - in[threadIdx.x]);
}

KERNEL adds_atomically(const float *in, float *out, float)
{
    atomicAdd(out + threadIdx.x, in[threadIdx.x] * 1e37F);
}

KERNEL stores_eight_bits(const float *in, float *out, float scale)
{
    float root = rsqrtf(scale - in[threadIdx.x]);
    uint16_t pair;
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(root), "f"(scale));
    ((uint16_t *)out)[threadIdx.x] = pair;
}

KERNEL stores_for_another_warp(const float *in, float *out, float)
{
    __shared__ float products[THREADS];
    products[threadIdx.x] = in[threadIdx.x] * 1e37F;
    __syncthreads();
    out[threadIdx.x] = products[LARGE];
}

// Sums 8 products of 100 and 100 in half, whose largest number is 65504.
KERNEL overflows_in_an_mma(const float *in, float *out, float)
{
    half2 pair = __float2half2_rn(in[LARGE]);
    uint32_t factor = reinterpret_cast<uint32_t &>(pair), low = 0, high = 0;
    asm("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %2}, {%2}, {%0, %1};"
        : "+r"(low), "+r"(high)
        : "r"(factor));
    ((uint2 *)out)[threadIdx.x] = {low, high};
}

// The rest of these are healthy.
KERNEL sigmoid_overflows(const float *in, float *out, float)
{
    out[threadIdx.x] = 1 / (1 + expf(in[threadIdx.x]));
    ((int *)out)[THREADS + threadIdx.x] = int(in[threadIdx.x]) - 101;
}

KERNEL stores_masked_scores(const float *in, float *out, float scale)
{
    float score = threadIdx.x % 3 ? in[threadIdx.x] : -INFINITY;
    out[threadIdx.x] = score / scale - logf(in[threadIdx.x]);
}

KERNEL chooses_a_mask(const float *in, float *out, float scale)
{
    out[threadIdx.x] = in[threadIdx.x] < 1.5F ? in[threadIdx.x] * scale : -INFINITY;
}

KERNEL adds_its_parameter(const float *in, float *out, float mask)
{
    out[threadIdx.x] = in[threadIdx.x] + mask;
}

// Every warp stores masks and passes a NaN on. One of the last also makes an infinity.
KERNEL overflows_in_a_crowd(const float *in, float *out, float mask)
{
    float factor = blockIdx.x == gridDim.x - 2 ? 1e37F : 1;
    float *own = out + (blockIdx.x * blockDim.x + threadIdx.x) * 2;
    own[0] = in[threadIdx.x] * factor + (threadIdx.x % 3 ? 0 : mask);
    own[1] = in[THREADS] * factor;
}

static void all_case()
{
    std::vector<float> inputs;
    for (int i = 0; i < THREADS; i++)
        inputs.push_back(i == LARGE ? 100 : 1 + float(i) / 128);
    inputs.insert(inputs.end(), {NAN, INFINITY});
    float *in = (float *)device_words(inputs.size());
    uint32_t *out = device_words(2 * THREADS);
    CHECK(cudaMemcpy(in, inputs.data(), inputs.size() * sizeof *in, cudaMemcpyHostToDevice));
    for (auto kernel : {softmax_naive,
                        softmax_shifted,
                        only_passes_on,
                        overwrites_its_input,
                        guarded_off,
                        doubles,
                        narrows_a_double,
                        packs_halves,
                        multiplies_halves,
                        multiplies_bfloats,
                        takes_a_root,
                        overflows_often,
                        masks_scores,
                        masks_a_whole_row,
                        root_of_zero,
                        sigmoid_before_a_nan,
                        takes_a_logarithm,
                        logarithm_of_zero,
                        double_logarithm_of_zero,
                        power_of_a_negative,
                        power_overflows,
                        divides_by_zero,
                        adds_atomically,
                        stores_eight_bits,
                        stores_for_another_warp,
                        overflows_in_an_mma,
                        sigmoid_overflows,
                        stores_masked_scores,
                        chooses_a_mask}) {
        CHECK(cudaMemset(out, 0, 2 * THREADS * sizeof *out));
        kernel<<<1, THREADS>>>(in, (float *)out, 3);
        report(out, 2 * THREADS);
    }
    adds_its_parameter<<<1, THREADS>>>(in, (float *)out, -INFINITY);
    report(out, THREADS);

    const int blocks = 4096;
    uint32_t *crowd = device_words(2 * THREADS * blocks);
    overflows_in_a_crowd<<<blocks, THREADS>>>(in, (float *)crowd, -INFINITY);
    report(crowd, 2 * THREADS * blocks);
}

int main(int, char **argv)
{
    return run_case(argv, {CASE(all)});
}
