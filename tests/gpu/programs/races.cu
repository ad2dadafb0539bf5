// Planted races, each with a fixed twin. A "racing" comment marks the two lines of each race.
// `races` runs every kernel, and `races NAME` one, such as block_barrier_racy.
#include "races/barriers.cuh"
#include "races/copies.cuh"
#include "races/fences.cuh"
#include "races/library_idioms.cuh"
#include "races/mbarriers.cuh"
#include "races/memory_model.cuh"
#include "races/sound.cuh"
#include "races/wgmma.cuh"

// A cluster of 0 blocks stands for a cooperative launch.
static void launch(const Kernel &kernel, const Buffers &buffers)
{
    cudaLaunchAttribute attribute = {cudaLaunchAttributeClusterDimension};
    attribute.val.clusterDim = {kernel.cluster, 1, 1};
    if (kernel.cluster == 0) {
        attribute.id = cudaLaunchAttributeCooperative;
        attribute.val.cooperative = 1;
    }
    cudaLaunchConfig_t config = {kernel.blocks, kernel.threads, 0, 0, &attribute};
    config.numAttrs = kernel.cluster != 1;
    CHECK(cudaMemset(buffers.flags, 0, WORDS * 4));
    CHECK(cudaLaunchKernelEx(&config, kernel.function, buffers));
    printf("%s status=%d\n", kernel.name.c_str(), cudaDeviceSynchronize());
}

static void map_images(Buffers &buffers)
{
    cuuint64_t sizes[] = {CHANNELS, IMAGE_SIDE, IMAGE_SIDE, IMAGES}, pixel = CHANNELS * 4;
    cuuint64_t strides[] = {pixel, pixel * IMAGE_SIDE, pixel * IMAGE_SIDE * IMAGE_SIDE};
    cuuint32_t steps[] = {1, 1, 1, 1};
    int lower[] = {0, 0}, upper[] = {-1, -2};
    CHECK(cuTensorMapEncodeIm2col(&buffers.images, CU_TENSOR_MAP_DATA_TYPE_INT32, 4, buffers.data,
                                  sizes, strides, lower, upper, CHANNELS, TILE_WORDS / CHANNELS,
                                  steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                                  CU_TENSOR_MAP_L2_PROMOTION_NONE,
                                  CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
}

int main(int, char **argv)
{
    Buffers buffers = {{}, {}, device_words(WORDS), device_words(WORDS), device_words(WORDS)};
    cuuint64_t sizes[] = {32, WORDS / 32}, strides[] = {32 * 4};
    cuuint32_t box[] = {32, TILE_WORDS / 32}, steps[] = {1, 1};
    CHECK(cuTensorMapEncodeTiled(&buffers.map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, buffers.data,
                                 sizes, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                                 CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE,
                                 CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    map_images(buffers);
    for (const Kernel &kernel : kernels) {
        if (!argv[1] || kernel.name == argv[1])
            launch(kernel, buffers);
    }
}
