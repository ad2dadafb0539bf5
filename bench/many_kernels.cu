// One module of 2,000 tiny kernels, each launched once. Prints an empty JSON object.
#include <cstdio>
#include <utility>

template <int N> __global__ void add(int *values)
{
    values[threadIdx.x] += N;
}

template <int... N> static void launch_all(int *values, std::integer_sequence<int, N...>)
{
    for (auto kernel : {add<N>...})
        kernel<<<1, 32>>>(values);
}

int main()
{
    int *values;
    cudaMalloc(&values, 32 * sizeof *values);
    launch_all(values, std::make_integer_sequence<int, 2000>());
    puts("{}");
    return cudaDeviceSynchronize();
}
