// The barrier is told to expect a tile of 4-byte elements, but TMA brings 2-byte ones.
// Link with -lcuda.
#include "planted.cuh"

#include <cuda.h>

constexpr int SIDE = 32;

__global__ void load_tile(const __grid_constant__ CUtensorMap map, int *out, bool fixed,
                          Deadline deadline)
{
    __shared__ alignas(128) uint16_t tile[SIDE * SIDE];
    __shared__ uint64_t loaded;
    if (threadIdx.x == 0) {
        mbarrier_init(&loaded, 1);
        asm volatile("fence.proxy.async;" ::: "memory");
    }
    __syncthreads();

    if (threadIdx.x == 0) {
        mbarrier_arrive_expecting(&loaded, fixed ? sizeof tile : SIDE * SIDE * sizeof(float));
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1, {0, 0}], [%2];" ::"r"(shared_address(tile)),
                     "l"(&map), "r"(shared_address(&loaded))
                     : "memory");
    }
    mbarrier_wait(&loaded, 0, deadline); // hangs here
    out[threadIdx.x] = tile[threadIdx.x];
}

int main(int argc, char **argv)
{
    int *matrix = device_zeros(SIDE * SIDE);
    int *out = device_zeros(64);
    const cuuint64_t sizes[] = {SIDE, SIDE};
    const cuuint64_t row_bytes[] = {SIDE * sizeof(uint16_t)};
    const cuuint32_t box[] = {SIDE, SIDE};
    const cuuint32_t steps[] = {1, 1};
    CUtensorMap map;
    check(cudaError_t(cuTensorMapEncodeTiled(
        &map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 2, matrix, sizes, row_bytes, box, steps,
        CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE,
        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE)));

    Deadline deadline = start_deadline();
    load_tile<<<1, 64>>>(map, out, wants_fix(argc, argv), deadline);
    return await_kernels(deadline);
}
