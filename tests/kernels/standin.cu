// For the stand-in driver, which knows these variables and takes every parameter to have 8 bytes.
__device__ long total;
__constant__ int factor;
#ifdef LARGE
__device__ char padding[100000] = {1};
#endif

extern "C" __global__ void scale(long *out, long count)
{
    if (threadIdx.x < count)
        out[threadIdx.x] *= factor;
#ifdef CLOCKED
    out[0] = clock();
#endif
#ifdef VARIANT
    for (long i = 0; i < count; i++)
        out[i] += out[out[i]] + total;
#endif
}

__global__ void add_up(const long *values, long index)
{
    total += values[index];
}
