// Calls that are inlined two deep, and one that is not, for the line table's tests.
__device__ __forceinline__ float inner(float x)
{
    return __expf(x) * 3.0f;
}

__device__ __forceinline__ float outer(float x, float *data)
{
    data[1] = x;
    return inner(x) + data[7];
}

__device__ __noinline__ float apart(float x)
{
    return inner(x) * x;
}

extern "C" __global__ void nested(float *data)
{
    float value = outer(data[threadIdx.x], data);
    __syncthreads();
    data[threadIdx.x] = apart(value);
}

extern "C" __global__ void flat(float *data)
{
    data[0] = inner(data[3]) + __shfl_xor_sync(~0U, data[4], 1);
}
