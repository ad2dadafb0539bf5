// Times one store to shared memory, many times in each warp, and prints a line of nanoseconds for
// each warp. Usage: stopwatch CLUSTER_SIZE LANES VISITS. Only the first LANES lanes store.
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int warps_per_cta = 8;

__device__ unsigned now()
{
    unsigned time;
    asm volatile("mov.u32 %0, %%globaltimer_lo;" : "=r"(time)::"memory");
    return time;
}

extern "C" __global__ void stopwatch(unsigned *times, int lanes, int visits)
{
    __shared__ unsigned slot;
    int thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    unsigned *own = times + (blockIdx.x * warps_per_cta + thread / 32) * visits;
#pragma unroll 1
    for (int visit = 0; visit < visits; visit++) {
        unsigned start = now();
        asm volatile("{ .reg .pred p; setp.lt.s32 p, %0, %1; @p st.volatile.shared.u32 [%2], %0; }"
                     :
                     : "r"(thread % 32), "r"(lanes), "r"(unsigned(__cvta_generic_to_shared(&slot)))
                     : "memory");
        own[visit] = now() - start;
    }
}

int main(int, char **argv)
{
    unsigned cluster_size = atoi(argv[1]);
    int lanes = atoi(argv[2]);
    int visits = atoi(argv[3]);
    std::vector<unsigned> times(2 * cluster_size * warps_per_cta * visits);
    size_t bytes = times.size() * sizeof(unsigned);
    unsigned *on_device;
    cudaMalloc(&on_device, bytes);

    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {cluster_size, 1, 1};
    cudaLaunchConfig_t config = {2 * cluster_size, {16, 4, 4}};
    config.attrs = &cluster;
    config.numAttrs = cluster_size > 1;
    cudaFuncSetAttribute(stopwatch, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
    if (cudaLaunchKernelEx(&config, stopwatch, on_device, lanes, visits) ||
        cudaMemcpy(times.data(), on_device, bytes, cudaMemcpyDeviceToHost))
        return 1;
    for (size_t i = 0; i < times.size(); i++)
        printf("%u%c", times[i], (i + 1) % visits ? ' ' : '\n');
}
