// A TMA pipeline whose consumer releases the buffer before it has read it. The producer takes long
// enough to ask for the next tile that the read always comes first.
#include "race.cuh"

#include <cuda.h>
#include <cuda/ptx>

namespace ptx = cuda::ptx;

constexpr int width = 32;
constexpr int tiles = 16;
constexpr int rounds = 8;
constexpr long long patience = 10'000'000'000; // cycles

__device__ void await(uint64_t *barrier, unsigned parity)
{
    long long start = clock64();
    while (!ptx::mbarrier_try_wait_parity(barrier, parity)) {
        if (clock64() - start > patience)
            __trap();
    }
}

struct Stage {
    alignas(128) unsigned tile[width];
    uint64_t full;
    uint64_t empty;
};

__device__ void produce(const CUtensorMap *map, Stage *stage)
{
    unsigned choice = 0;
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
        await(&stage->empty, (round + 1) % 2);
        choice = crunch(choice);
        int corner[2] = {0, int(choice % tiles)};
        ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared,
                                       &stage->full, sizeof stage->tile);
        ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, stage->tile, map, corner,
                                  &stage->full);
    }
}

template <bool Fixed> __device__ unsigned consume(Stage *stage)
{
    volatile unsigned *tile = stage->tile;
    unsigned sum = 0;
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
        await(&stage->full, round % 2);
        if (!Fixed)
            ptx::mbarrier_arrive(&stage->empty);
        sum = 31 * sum + tile[threadIdx.x]; // late here, and the race shows
        if (Fixed)
            ptx::mbarrier_arrive(&stage->empty);
    }
    return sum;
}

template <bool Fixed>
__global__ void sum_tiles(const __grid_constant__ CUtensorMap map, unsigned *results)
{
    __shared__ Stage stage;
    if (threadIdx.x == 0) {
        ptx::mbarrier_init(&stage.full, 1);
        ptx::mbarrier_init(&stage.empty, width);
        ptx::fence_proxy_async();
    }
    __syncthreads();
    if (threadIdx.x < width)
        results[threadIdx.x] = consume<Fixed>(&stage);
    else if (threadIdx.x == width)
        produce(&map, &stage);
}

static CUtensorMap map_of_counting_matrix()
{
    unsigned values[tiles * width];
    for (int i = 0; i < tiles * width; i++)
        values[i] = i;
    unsigned *matrix = new_array(tiles * width);
    check(cudaMemcpy(matrix, values, sizeof values, cudaMemcpyHostToDevice));

    CUtensorMap map;
    cuuint64_t size[] = {width, tiles};
    cuuint64_t stride[] = {width * sizeof *matrix};
    cuuint32_t box[] = {width, 1};
    cuuint32_t step[] = {1, 1};
    if (cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_UINT32, 2, matrix, size, stride, box,
                               step, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                               CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE))
        check(cudaErrorInvalidValue);
    return map;
}

int main(int argc, char **argv)
{
    unsigned *results = new_array(width);
    auto kernel = wants_fix(argc, argv) ? sum_tiles<true> : sum_tiles<false>;
    kernel<<<1, 2 * width>>>(map_of_counting_matrix(), results);
    return verdict<width>(results, [](unsigned thread) {
        unsigned choice = 0;
        unsigned sum = 0;
        for (int round = 0; round < rounds; round++) {
            choice = crunch(choice);
            sum = 31 * sum + choice % tiles * width + thread;
        }
        return sum;
    });
}
