// Kernels that between them use every part of a cubin that an edit must keep right.
#include <cstdio>

__device__ int counter;
__device__ int table[8] = {1, 2, 3, 4, 5, 6, 7, 8};
__device__ int *into_table = &table[3];
static __device__ int hidden[4];
__managed__ int managed;
__constant__ int factors[4] = {2, 3, 5, 7};
__constant__ int *to_counter = &counter;

// Each byte of this pointer gets a relocation of its own.
__device__ struct __attribute__((packed)) {
    char tag;
    int *pointer;
} packed = {1, &table[1]};

__device__ __noinline__ int twice(int x)
{
    return 2 * x + table[x & 7];
}

__device__ __noinline__ int thrice(int x)
{
    return 3 * x;
}

__device__ __noinline__ int fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) * fibonacci(n - 2) + counter;
}

__device__ int (*operations[2])(int) = {twice, thrice};

extern "C" __global__ void variables(int *out, int i)
{
    hidden[i & 3] += counter + *into_table + factors[i & 3] + *to_counter + managed;
    *out = hidden[0] + table[5] + *packed.pointer;
    if (i < 0)
        printf("negative %d\n", i);
}

extern "C" __global__ void calls(int *out, int i)
{
    *out = twice(i) + operations[i & 1](i);
}

extern "C" __global__ void recursive(int *out, int n)
{
    *out = fibonacci(n);
}

extern "C" __global__ void jumps(float *out, int which)
{
    float x = out[threadIdx.x];
    asm volatile("{\n"
                 "targets: .branchtargets first, second, third;\n"
                 "brx.idx %1, targets;\n"
                 "first: sin.approx.f32 %0, %0; bra done;\n"
                 "second: cos.approx.f32 %0, %0; bra done;\n"
                 "third: ex2.approx.f32 %0, %0;\n"
                 "done:\n"
                 "}"
                 : "+f"(x)
                 : "r"(which));
    out[threadIdx.x] = x;
}

extern "C" __global__ void __launch_bounds__(128) shuffles(int *out)
{
    __shared__ int tile[128];
    tile[threadIdx.x] = out[threadIdx.x];
    __syncthreads();
    if (tile[0] == 0)
        return;
    out[threadIdx.x] = __shfl_xor_sync(~0u, tile[127 - threadIdx.x], 1);
}

extern "C" __global__ void stack(int *out, int i)
{
    int local[64];
    for (int k = 0; k < i; k++)
        local[k] = out[k];
    *out = local[*out & 63];
}

extern "C" __global__ void __maxnreg__(24) capped(int *out)
{
    const int primes[12] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37};
    *out = primes[*out] + sinf(out[1]);
}

extern "C" __global__ void empty()
{
}
