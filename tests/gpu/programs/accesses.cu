// Kernels whose addresses and values the tests work out for themselves. `data` holds word_at(i).
#include "cases.cuh"

#include <cooperative_groups.h>
#include <cuda.h>

__constant__ uint32_t table[64];

static uint32_t *announce_data(size_t count)
{
    uint32_t *data = device_words(count);
    printf("data=%zu\n", size_t(data));
    return data;
}

__device__ uint32_t shared_address(const void *pointer)
{
    return uint32_t(__cvta_generic_to_shared(pointer));
}

KERNEL spaces(uint32_t *data, uint32_t stride)
{
    __shared__ alignas(16) uint32_t tile[256];
    uint32_t lane = threadIdx.x;

    uint4 wide = ((const uint4 *)data)[lane * stride];
    ((uint4 *)tile)[lane] = wide;
    asm volatile("cp.async.ca.shared.global [%0], [%1], 8;\ncp.async.wait_all;" ::"r"(
                     shared_address(tile + 128 + 2 * lane)),
                 "l"(data + 1000 + 6 * lane)
                 : "memory");
    __syncwarp();

    uint32_t row;
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];"
                 : "=r"(row)
                 : "r"(shared_address(tile + 4 * (lane % 8)))
                 : "memory");
    volatile uint32_t own[16];
    own[lane * stride % 16] = row;
    uint32_t old = atomicAdd(data + 2000 + lane, table[lane * stride % 64]);
    if (lane % 3 == 0)
        ((uint16_t *)data)[6000 + lane] = uint16_t(old + own[lane * stride % 16]);
}

static void spaces_case()
{
    uint32_t *data = announce_data(4096);
    CHECK(cudaMemcpyToSymbol(table, data + 500, sizeof table));
    spaces<<<1, 32>>>(data, 3);
    report(data, 4096);
}

// The load overwrites the registers that held its address.
KERNEL chase(const uint64_t *link, uint64_t *end)
{
#pragma unroll 1
    for (int i = 0; i < 4; i++)
        asm volatile("ld.global.u64 %0, [%0];" : "+l"(link));
    *end = uint64_t(link);
}

static void chase_case()
{
    uint64_t *data = (uint64_t *)announce_data(64);
    uint64_t links[4];
    for (int i = 0; i < 4; i++)
        links[i] = uint64_t(data + (i + 3) % 4);
    CHECK(cudaMemcpy(data, links, sizeof links, cudaMemcpyHostToDevice));
    chase<<<1, 1>>>(data, data + 8);
    CHECK(cudaDeviceSynchronize());
}

// Even lanes store to the CTA `lane / 2` ranks further on, and odd lanes to global memory.
KERNEL __cluster_dims__(2, 2, 1) neighbours(uint32_t *data)
{
    __shared__ uint32_t mailbox[32];
    auto cluster = cooperative_groups::this_cluster();
    uint32_t lane = threadIdx.x;
    uint32_t *remote =
        cluster.map_shared_rank(&mailbox[lane], (cluster.block_rank() + lane / 2) % 4);
    cluster.sync();
    asm volatile("st.u32 [%0], %1;" ::"l"(lane % 2 ? data + lane : remote), "r"(lane) : "memory");
    cluster.sync();
}

static void neighbours_case()
{
    uint32_t *data = announce_data(32);
    neighbours<<<dim3(2, 2), 32>>>(data);
    report(data, 32);
}

enum {
    BOX_WIDTH = 32,
    BOX_HEIGHT = 8,
    BOX_BYTES = BOX_WIDTH * BOX_HEIGHT * 4
};

__constant__ CUtensorMap constant_map;

// Loads the box at (80, -2), partly out of bounds, and stores it at (32, 16).
__device__ void move_box(const CUtensorMap *map, uint32_t *places)
{
    __shared__ alignas(1024) uint32_t box[BOX_WIDTH * BOX_HEIGHT];
    __shared__ alignas(8) uint64_t barrier;
    uint32_t at = shared_address(box), bar = shared_address(&barrier);
    places[0] = at;
    places[1] = bar;
    asm volatile("mbarrier.init.shared.b64 [%0], 1;\nfence.proxy.async;" ::"r"(bar) : "memory");
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(bar), "r"(BOX_BYTES));
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
                 "[%0], [%1, {80, -2}], [%2];" ::"r"(at),
                 "l"(map), "r"(bar)
                 : "memory");
    long long deadline = clock64() + DEADLINE;
    for (uint32_t done = 0; !done && clock64() < deadline;)
        asm volatile(
            "{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p;}"
            : "=r"(done)
            : "r"(bar)
            : "memory");
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {32, 16}], [%1];\n"
                 "cp.async.bulk.commit_group;\ncp.async.bulk.wait_group 0;" ::"l"(map),
                 "r"(at)
                 : "memory");
}

KERNEL map_in_parameter(const __grid_constant__ CUtensorMap map, uint32_t *places)
{
    move_box(&map, places);
}

KERNEL map_in_constant(uint32_t *places)
{
    move_box(&constant_map, places);
}

KERNEL map_in_global(const CUtensorMap *map, uint32_t *places)
{
    move_box(map, places);
}

KERNEL map_changed_on_device(CUtensorMap *map, uint32_t *places)
{
    asm volatile("tensormap.replace.tile.global_dim.global.b1024.b32 [%0], 0, 90;\n"
                 "fence.proxy.tensormap::generic.release.gpu;\n"
                 "fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(map)
                 : "memory");
    move_box(map, places);
}

static void tensor_maps_case()
{
    uint32_t *data = announce_data(128 * 64);
    uint32_t *places = device_words(2);
    CUtensorMap map, *global_map;
    cuuint64_t sizes[] = {100, 64}, strides[] = {128 * 4};
    cuuint32_t box[] = {BOX_WIDTH, BOX_HEIGHT}, steps[] = {1, 1};
    CHECK(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, data, sizes, strides, box,
                                 steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                                 CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                                 CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    CHECK(cudaMalloc(&global_map, sizeof map));
    CHECK(cudaMemcpy(global_map, &map, sizeof map, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpyToSymbol(constant_map, &map, sizeof map));

    map_in_parameter<<<1, 1>>>(map, places);
    map_in_constant<<<1, 1>>>(places);
    map_in_global<<<1, 1>>>(global_map, places);
    map_changed_on_device<<<1, 1>>>(global_map, places);

    uint32_t shared[2];
    CHECK(cudaMemcpy(shared, places, sizeof shared, cudaMemcpyDeviceToHost));
    printf("map=%zu box=%u barrier=%u\n", size_t(global_map), shared[0], shared[1]);
    for (int i = 0; i < 16; i++)
        printf("word%d=%lu ", i, ((uint64_t *)&map)[i]);
    puts("");
    report(data, 128 * 64);
}

int main(int, char **argv)
{
    return run_case(argv, {CASE(spaces), CASE(chase), CASE(neighbours), CASE(tensor_maps)});
}
