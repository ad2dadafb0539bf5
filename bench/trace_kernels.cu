// The programs that bench/trace.py times: `vector_add ELEMENTS` and `empty_launches COUNT`.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

extern "C" __global__ void fill(float *values, size_t count)
{
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < count)
        values[i] = float(unsigned(i) * 2654435761u >> 8) / (1 << 24);
}

extern "C" __global__ void vector_add(const float *a, const float *b, float *c, int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        c[i] = a[i] + b[i];
}

extern "C" __global__ void empty()
{
}

static double seconds_now()
{
    return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch())
        .count();
}

// Prints when the launch was made. A first, tiny launch pays for the start-up.
static void add_vectors(int count)
{
    float *values;
    cudaMalloc(&values, 3 * sizeof(float) * count);
    fill<<<(2L * count + 255) / 256, 256>>>(values, 2L * count);
    vector_add<<<1, 256>>>(values, values + count, values + 2L * count, 256);
    cudaDeviceSynchronize();
    printf("%f\n", seconds_now());
    vector_add<<<(count + 255) / 256, 256>>>(values, values + count, values + 2L * count, count);
}

// Prints the microseconds that one launch takes.
static void launch_empty(int count)
{
    empty<<<1, 1>>>();
    cudaDeviceSynchronize();
    double start = seconds_now();
    for (int i = 0; i < count; i++)
        empty<<<1, 1>>>();
    printf("%f\n", (seconds_now() - start) / count * 1e6);
}

int main(int, char **argv)
{
    (strcmp(argv[1], "vector_add") == 0 ? add_vectors : launch_empty)(atoi(argv[2]));
    return cudaDeviceSynchronize();
}
