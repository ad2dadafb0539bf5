// With `cutracer trace --regions`, only step 100 of a thousand is traced.
#include <cuda_profiler_api.h>

__device__ int total;

__global__ void add(int step)
{
    atomicAdd(&total, step);
}

int main()
{
    for (int step = 0; step < 1000; step++) {
        if (step == 100)
            cudaProfilerStart();
        add<<<1, 32>>>(step);
        if (step == 100)
            cudaProfilerStop();
    }
    return cudaDeviceSynchronize() != cudaSuccess;
}
