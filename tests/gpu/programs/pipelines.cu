// TMA and wgmma pipelines: sound ones, and ones with a planted fault. Every wait gives up in time.
#include "cases.cuh"

#include <cooperative_groups.h>
#include <cuda.h>

enum {
    SIDE = 64, // a tile is 64 x 64 halves
    TILE_BYTES = SIDE * SIDE * 2,
    STAGES = 2,
    STEPS = 6,
    WARPGROUP = 128,
    TRIES = 200,
};

struct Shared {
    alignas(1024) char tiles[STAGES][TILE_BYTES];
    uint64_t full[STAGES], empty[STAGES];
};

__shared__ Shared shared;

#define MAP const __grid_constant__ CUtensorMap map

__device__ uint32_t at(const void *pointer)
{
    return uint32_t(__cvta_generic_to_shared(pointer));
}

__device__ void set_up()
{
    for (int stage = 0; threadIdx.x == 0 && stage < STAGES; stage++) {
        asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(at(&shared.full[stage])));
        asm volatile("mbarrier.init.shared.b64 [%0], 128;" ::"r"(at(&shared.empty[stage])));
    }
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
}

__device__ void expect(int stage, uint32_t bytes)
{
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(at(&shared.full[stage])),
                 "r"(bytes));
}

__device__ void load(const CUtensorMap &map, int stage, int row)
{
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
                 "[%0], [%1, {0, %2}], [%3];" ::"r"(at(shared.tiles[stage])),
                 "l"(&map), "r"(row), "r"(at(&shared.full[stage]))
                 : "memory");
}

__device__ void await(uint64_t *barrier, int phase)
{
#pragma unroll 1
    for (uint32_t done = 0, tries = 0; !done && tries < TRIES; tries++)
        asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2;"
                     "selp.u32 %0, 1, 0, p;}"
                     : "=r"(done)
                     : "r"(at(barrier)), "r"(phase % 2)
                     : "memory");
}

__device__ void release(int stage)
{
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(at(&shared.empty[stage])) : "memory");
}

// Starts sum += the tile times its own first eight rows.
__device__ void multiply(float4 &sum, int stage)
{
    uint64_t matrix = at(shared.tiles[stage]) / 16 % (1 << 14) | 64ULL << 32 | 1ULL << 62;
    asm volatile("wgmma.fence.sync.aligned;\n"
                 "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, "
                 "1, 1, 1, 0, 0;\n"
                 "wgmma.commit_group.sync.aligned;"
                 : "+f"(sum.x), "+f"(sum.y), "+f"(sum.z), "+f"(sum.w)
                 : "l"(matrix)
                 : "memory");
}

template <int RUNNING> __device__ void await_multiplies()
{
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(RUNNING) : "memory");
}

__device__ void load_one(const CUtensorMap &map, int row, uint32_t bytes)
{
    set_up();
    expect(0, bytes);
    load(map, 0, row);
    await(&shared.full[0], 0);
    __nanosleep(100'000); // so that the transfer ends before the block does
}

KERNEL expects_elements(MAP, float4 *)
{
    load_one(map, 0, SIDE * SIDE);
}

KERNEL expects_too_much(MAP, float4 *)
{
    load_one(map, 0, 2 * TILE_BYTES);
}

KERNEL crosses_the_edge(MAP, float4 *)
{
    load_one(map, STEPS * SIDE - 16, TILE_BYTES);
}

KERNEL misses_the_tensor(MAP, float4 *)
{
    load_one(map, STEPS * SIDE, TILE_BYTES);
}

KERNEL loads_twice(MAP, float4 *)
{
    set_up();
    for (int stage = 0; stage < STAGES; stage++) {
        expect(stage, TILE_BYTES);
        load(map, stage, SIDE);
        await(&shared.full[stage], 0);
    }
}

// Each block gets a multicast tile, 256 bytes by a plain bulk copy, and a word from the other.
KERNEL __cluster_dims__(2) mixed_deliveries(MAP, float4 *data)
{
    auto cluster = cooperative_groups::this_cluster();
    uint32_t barrier = at(&shared.full[0]), spare = at(shared.tiles[1]);
    set_up();
    expect(0, TILE_BYTES + 256 + 4);
    cluster.sync();
    if (cluster.block_rank() == 1)
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     ".multicast::cluster [%0], [%1, {0, 0}], [%2], %3;" ::"r"(at(shared.tiles[0])),
                     "l"(&map), "r"(barrier), "h"(uint16_t(3))
                     : "memory");
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
                 "[%0], [%1], 256, [%2];" ::"r"(spare),
                 "l"(data), "r"(barrier)
                 : "memory");
    asm volatile("{.reg .u32 word, barrier; mapa.shared::cluster.u32 word, %0, %2;"
                 "mapa.shared::cluster.u32 barrier, %1, %2;"
                 "st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [word], %2, [barrier];}"
                 :
                 : "r"(spare + 256), "r"(barrier), "r"(cluster.block_rank() ^ 1)
                 : "memory");
    await(&shared.full[0], 0);
    cluster.sync();
}

// One warpgroup loads and multiplies. With RUNNING at 1, it refills a tile that is being read.
template <int RUNNING> __device__ void refill_in_turn(const CUtensorMap &map, float4 *out)
{
    float4 sum = {};
    set_up();
#pragma unroll 1
    for (int step = -STAGES; step < STEPS; step++) {
        int stage = (step + STAGES) % STAGES;
        if (step >= 0) {
            await(&shared.full[stage], step / STAGES);
            multiply(sum, stage);
            await_multiplies<RUNNING>();
        }
        __syncthreads();
        if (threadIdx.x == 0 && step + STAGES < STEPS) {
            expect(stage, TILE_BYTES);
            load(map, stage, (step + STAGES) * SIDE);
        }
    }
    await_multiplies<0>();
    out[threadIdx.x] = sum;
}

KERNEL refills_early(MAP, float4 *out)
{
    refill_in_turn<1>(map, out);
}

KERNEL refills_in_time(MAP, float4 *out)
{
    refill_in_turn<0>(map, out);
}

__device__ void produce(const CUtensorMap &map)
{
#pragma unroll 1
    for (int step = 0; step < STEPS; step++) {
        await(&shared.empty[step % STAGES], step / STAGES + 1);
        expect(step % STAGES, TILE_BYTES);
        load(map, step % STAGES, step * SIDE);
    }
}

// One multiply stays in flight, so only the stage before it is free: LAG must be 1.
template <int LAG> __device__ void consume(float4 *out)
{
    float4 sum = {};
#pragma unroll 1
    for (int step = 0; step < STEPS; step++) {
        await(&shared.full[step % STAGES], step / STAGES);
        multiply(sum, step % STAGES);
        await_multiplies<1>();
        if (step >= LAG)
            release((step - LAG) % STAGES);
    }
    await_multiplies<0>();
    out[threadIdx.x] = sum;
}

template <int LAG> __device__ void specialise(const CUtensorMap &map, float4 *out)
{
    set_up();
    if (__shfl_sync(~0U, threadIdx.x / WARPGROUP, 0) == 0)
        consume<LAG>(out);
    else if (threadIdx.x == WARPGROUP)
        produce(map);
}

KERNEL releases_early(MAP, float4 *out)
{
    specialise<0>(map, out);
}

KERNEL releases_in_time(MAP, float4 *out)
{
    specialise<1>(map, out);
}

// Plain stores fill the tile, and fill it again while it is being read.
KERNEL stores_early(MAP, float4 *out)
{
    float4 sum = {};
#pragma unroll 1
    for (int step = 0; step < STEPS; step++) {
        ((float4 *)shared.tiles[0])[threadIdx.x] = out[WARPGROUP + threadIdx.x + step];
        asm volatile("fence.proxy.async;" ::: "memory");
        __syncthreads();
        multiply(sum, 0);
        await_multiplies<1>();
    }
    await_multiplies<0>();
    out[threadIdx.x] = sum;
}

static void all_case()
{
    uint32_t *tensor = device_words(STEPS * TILE_BYTES / 4);
    float4 *out = (float4 *)device_words(4096);
    CUtensorMap map;
    cuuint64_t sizes[] = {SIDE, STEPS * SIDE}, strides[] = {SIDE * 2};
    cuuint32_t box[] = {SIDE, SIDE}, steps[] = {1, 1};
    CHECK(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2, tensor, sizes, strides,
                                 box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                                 CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_NONE,
                                 CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    for (auto kernel : {refills_early, refills_in_time, stores_early})
        kernel<<<2, WARPGROUP>>>(map, out);
    for (auto kernel : {releases_early, releases_in_time})
        kernel<<<2, WARPGROUP + 32>>>(map, out);
    mixed_deliveries<<<4, 1>>>(map, out);
    for (auto kernel :
         {crosses_the_edge, misses_the_tensor, loads_twice, expects_too_much, expects_elements})
        kernel<<<2, 1>>>(map, out);
    report(tensor, STEPS * TILE_BYTES / 4);
}

int main(int, char **argv)
{
    return run_case(argv, {CASE(all)});
}
