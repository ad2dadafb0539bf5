// Kernels that are hard to relocate or leave little room for probes.
#include "cases.cuh"

#include <cassert>
#include <cooperative_groups.h>
#include <cuda_fp16.h>
#include <mma.h>

__device__ uint32_t increment = 2;
static __device__ uint32_t visits;
__constant__ uint32_t weights[8];

__device__ __noinline__ uint32_t churn(uint32_t x)
{
    for (uint32_t i = 0; i < (x & 7); i++)
        x = x * 3 + increment;
    return x;
}

__device__ __noinline__ uint32_t flip(uint32_t x)
{
    return x ^ 0x55;
}

__device__ __noinline__ uint32_t fibonacci(uint32_t n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__device__ uint32_t (*operations[2])(uint32_t) = {churn, flip};

KERNEL branches(volatile uint32_t *data, uint32_t shift)
{
    uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
    uint32_t sum = 0;
    switch ((i + shift) % 7) {
    case 0:
        data[i] = 3;
        break;
    case 1:
        data[i] = data[i] + 1;
        break;
    case 2:
        data[i] = churn(i);
        break;
    case 3:
        data[i] = weights[i % 8];
        break;
    case 4:
        data[i] = increment;
        break;
    case 5:
        sum = data[i];
        break;
    case 6:
        data[i] = fibonacci(i % 6);
        break;
    }
    for (uint32_t k = 0; k < (i & 15); k++)
        sum += k * i;
    if (i & 1)
        sum += __shfl_sync(0xaaaaaaaa, sum, 3);
    data[i] = data[i] + sum + operations[i & 1](sum);
    atomicAdd(&visits, 1);
}

static void branches_case()
{
    uint32_t *data = device_words(4096);
    for (uint32_t round = 0; round < 2; round++) {
        uint32_t values[8] = {1, 77 + round, 3, 4, 5, 6, 7, 8 * round};
        CHECK(cudaMemcpyToSymbol(weights, values, sizeof values));
        CHECK(cudaMemcpyToSymbol(increment, &values[1], sizeof *values));
        branches<<<32, 100>>>(data, round);
        report(data, 4096);
    }
    uint32_t count;
    CHECK(cudaMemcpyFromSymbol(&count, visits, sizeof count));
    printf("visits=%u\n", count);
}

__device__ __noinline__ uint32_t read_through(const uint32_t *pointer)
{
    return *(const volatile uint32_t *)pointer;
}

KERNEL constant_pointer(uint32_t *data)
{
    data[threadIdx.x] = read_through(threadIdx.x % 2 ? &weights[threadIdx.x % 8] : data + 32);
}

static void constant_pointer_case()
{
    uint32_t *data = device_words(64);
    uint32_t values[8] = {1, 2, 3, 4, 5, 6, 7, 8};
    CHECK(cudaMemcpyToSymbol(weights, values, sizeof values));
    constant_pointer<<<1, 32>>>(data);
    report(data, 64);
}

KERNEL runtime_calls(uint32_t *data, bool fails)
{
    uint32_t *block = (uint32_t *)malloc(64);
    block[3] = data[threadIdx.x];
    if (threadIdx.x == 33)
        printf("device says %u and %s\n", block[3], "hello");
    data[threadIdx.x] = *(volatile uint32_t *)&block[3] + 1;
    free(block);
    assert(!fails || threadIdx.x != 5);
}

static void runtime_calls_case()
{
    uint32_t *data = device_words(64);
    runtime_calls<<<1, 64>>>(data, false);
    report(data, 64);
}

static void failing_assert_case()
{
    uint32_t *data = device_words(64);
    runtime_calls<<<1, 32>>>(data, true);
    report(data, 64);
}

KERNEL whole_grid(uint32_t *data)
{
    data[blockIdx.x] = blockIdx.x * 3;
    cooperative_groups::this_grid().sync();
    if (threadIdx.x == 0)
        data[gridDim.x + blockIdx.x] = data[gridDim.x - 1 - blockIdx.x];
}

static void largest_cooperative_grid_case()
{
    int per_sm = 0;
    CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, whole_grid, 1024, 0));
    int blocks = per_sm * multiprocessors();
    uint32_t *data = device_words(2 * blocks);
    void *parameters[] = {&data};
    CHECK(cudaLaunchCooperativeKernel((void *)whole_grid, blocks, 1024, parameters));
    report(data, 2 * blocks);
}

// Keeps N values live through a loop.
template <int N> __device__ __forceinline__ void juggle(uint32_t *data, int rounds)
{
    uint32_t *own = data + blockIdx.x * blockDim.x + threadIdx.x;
    uint32_t values[N];
#pragma unroll
    for (int i = 0; i < N; i++)
        values[i] = *own * (i + 1) ^ i;
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int i = 0; i < N; i++)
            values[i] = values[i] * 5 + (values[(i + 7) % N] >> 3);
    }
    uint32_t sum = 0;
#pragma unroll
    for (int i = 0; i < N; i++)
        sum = sum * 3 + values[i];
    *own = sum;
}

KERNEL __launch_bounds__(256, 1) all_registers(uint32_t *data, int rounds)
{
    juggle<270>(data, rounds);
}

KERNEL __launch_bounds__(1024, 1) full_block(uint32_t *data, int rounds)
{
    juggle<70>(data, rounds);
}

KERNEL __launch_bounds__(384, 1) specialised_warps(uint32_t *data, int rounds)
{
    if (threadIdx.x < 128) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
        juggle<14>(data, rounds);
    } else {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
        juggle<225>(data, rounds);
    }
}

static void register_budget_case()
{
    uint32_t *data = device_words(4096);
    all_registers<<<2, 256>>>(data, 3);
    full_block<<<2, 1024>>>(data, 3);
    specialised_warps<<<2, 384>>>(data, 3);
    report(data, 4096);
}

// Guarded stores with no scoreboard leave nearly every register in flight.
KERNEL __launch_bounds__(1024, 2) guarded_stores(uint2 *data, int count)
{
    uint2 staged[48];
#pragma unroll 1
    for (int i = 0; i < 48; i++)
        staged[i] = make_uint2(data[threadIdx.x * 48 + i].y * 3, i + count);
#pragma unroll
    for (int i = 0; i < 48; i++) {
        if (i < count)
            data[threadIdx.x * 48 + i] = staged[i];
    }
}

static void guarded_stores_case()
{
    uint32_t *data = device_words(64 * 96);
    guarded_stores<<<1, 64>>>((uint2 *)data, 40);
    report(data, 64 * 96);
}

template <int N> struct words {
    uint32_t at[N];
};

template <int N> __global__ void many_parameters(uint32_t *data, char odd, words<N> table)
{
    data[threadIdx.x] = table.at[N - 1 - threadIdx.x] + odd;
}

KERNEL no_parameters()
{
    atomicAdd(&visits, threadIdx.x);
}

template <int N> static void launch_with_parameters(uint32_t *data)
{
    words<N> table;
    for (int i = 0; i < N; i++)
        table.at[i] = word_at(i + N);
    many_parameters<<<1, 32>>>(data, 7, table);
    report(data, 32);
}

static void parameters_case()
{
    uint32_t *data = device_words(32);
    launch_with_parameters<33>(data);
    launch_with_parameters<1021>(data);
    launch_with_parameters<1085>(data);
    launch_with_parameters<6000>(data);
    no_parameters<<<1, 32>>>();
    CHECK(cudaGetSymbolAddress((void **)&data, visits));
    report(data, 1);
}

// The halves of each warp take turns through a flag, so they interleave while both are recording.
KERNEL take_turns(volatile uint32_t *turns, volatile uint32_t *log, uint32_t *total,
                  uint32_t rounds)
{
    uint32_t warp = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
    long long deadline = clock64() + DEADLINE;
    if (threadIdx.x % 32 == 0) {
        for (uint32_t i = 0; i < rounds; i++) {
            while (turns[warp] != 2 * i && clock64() < deadline) {
            }
            log[warp] = 2 * i;
            turns[warp] = 2 * i + 1;
        }
    } else {
        for (uint32_t i = 0; i < rounds; i++) {
            while (turns[warp] != 2 * i + 1 && clock64() < deadline) {
            }
            __syncwarp(0xfffffffe);
            atomicAdd(total, 1);
            log[warp] = 2 * i + 1;
            turns[warp] = 2 * i + 2;
        }
    }
}

static void take_turns_case()
{
    size_t warps = multiprocessors() * 8;
    uint32_t *data = device_words(2 * warps + 1);
    CHECK(cudaMemset(data, 0, warps * sizeof *data));
    take_turns<<<multiprocessors(), 256>>>(data, data + warps, data + 2 * warps, 20);
    printf("log=%zu\n", arguments[0] ? size_t(data + warps) : 0);
    report(data, 2 * warps + 1);
}

// Warp w stores 0, 1, 2 and so on, 40 + w % 23 times, and waits at a barrier on the way.
KERNEL count_up(volatile uint32_t *data)
{
    uint32_t thread = blockIdx.x * blockDim.x + threadIdx.x;
    uint32_t rounds = 40 + thread / 32 % 23;
#pragma unroll 1
    for (uint32_t i = 0; i < rounds; i++) {
        data[thread] = i;
        if (i == 30)
            __syncthreads();
    }
}

static void count_up_case()
{
    int blocks = 3 * multiprocessors();
    uint32_t *data = device_words(blocks * 1024);
    count_up<<<blocks, 1024>>>(data);
    report(data, blocks * 1024);
}

KERNEL one_mma(const half *a, const half *b, float *c)
{
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, half, row_major> left;
    fragment<matrix_b, 16, 16, 16, half, col_major> right;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(sum, 0);
    load_matrix_sync(left, a, 16);
    load_matrix_sync(right, b, 16);
    mma_sync(sum, left, right, sum);
    store_matrix_sync(c, sum, 16, mem_row_major);
}

static void one_mma_case()
{
    uint32_t *data = device_words(1024);
    one_mma<<<1, 32>>>((half *)data, (half *)(data + 256), (float *)(data + 512));
    report(data, 1024);
}

KERNEL numbered(uint32_t *data)
{
    atomicAdd(data, threadIdx.x + threadIdx.y * threadIdx.z + blockIdx.y + blockIdx.z);
}

static void three_dimensions_case()
{
    uint32_t *data = device_words(1);
    for (int launch = 0; launch < 4; launch++)
        numbered<<<dim3(2, 3, 4), dim3(5, 7, 3)>>>(data);
    report(data, 1);
}

// Around these arrivals ptxas keeps values where a lane's resume address goes.
KERNEL values_in_rpc(uint32_t *data)
{
    __shared__ uint64_t barriers[32];
    uint32_t barrier = __cvta_generic_to_shared(&barriers[threadIdx.x]);
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barrier), "r"(1000 + threadIdx.x));
#pragma unroll 2
    for (uint32_t round = 0; round < 200; round++) {
        uint32_t pending;
        asm volatile("{.reg .b64 state; mbarrier.arrive.noComplete.shared.b64 state, [%1], %2;"
                     "mbarrier.pending_count.b64 %0, state;}"
                     : "=r"(pending)
                     : "r"(barrier), "r"(1 + threadIdx.x % 3));
        data[threadIdx.x] = data[threadIdx.x] * 3 + pending;
    }
}

static void values_in_rpc_case()
{
    uint32_t *data = device_words(32);
    values_in_rpc<<<1, 32>>>(data);
    report(data, 32);
}

int main(int, char **argv)
{
    return run_case(argv,
                    {CASE(branches), CASE(constant_pointer), CASE(runtime_calls),
                     CASE(failing_assert), CASE(largest_cooperative_grid), CASE(register_budget),
                     CASE(guarded_stores), CASE(parameters), CASE(take_turns), CASE(count_up),
                     CASE(one_mma), CASE(values_in_rpc), CASE(three_dimensions)});
}
