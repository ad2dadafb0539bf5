// What bench/trace.py times: `vector_add ELEMENTS`, `empty_launches COUNT`, `waited_launches COUNT`
// and `copy_to_host BYTES`. Each prints a JSON object with when its work started, and how many
// seconds it took.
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

template <typename Work> static int report(Work work)
{
    cudaDeviceSynchronize();
    double start = seconds_now();
    work();
    cudaError_t result = cudaDeviceSynchronize();
    printf("{\"start\": %f, \"seconds\": %f}\n", start, seconds_now() - start);
    return result;
}

// A first, tiny launch pays for the start-up.
static int add_vectors(int count)
{
    float *a;
    cudaMalloc(&a, 3 * sizeof(float) * count);
    float *b = a + count, *c = b + count;
    fill<<<(2L * count + 255) / 256, 256>>>(a, 2L * count);
    vector_add<<<1, 256>>>(a, b, c, 256);
    return report([=] { vector_add<<<(count + 255) / 256, 256>>>(a, b, c, count); });
}

static int launch_empty(int count)
{
    empty<<<1, 1>>>();
    return report([=] {
        for (int i = 0; i < count; i++)
            empty<<<1, 1>>>();
    });
}

static int launch_and_wait(int count)
{
    float *values;
    cudaMalloc(&values, 32 * sizeof *values);
    fill<<<1, 32>>>(values, 32);
    return report([=] {
        for (int i = 0; i < count; i++) {
            fill<<<1, 32>>>(values, 32);
            cudaDeviceSynchronize();
        }
    });
}

static int copy_to_host(int bytes)
{
    void *device, *host;
    cudaMalloc(&device, bytes);
    cudaMallocHost(&host, bytes);
    auto copy = [=] { cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost); };
    copy();
    return report(copy);
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "vector_add") == 0)
        return add_vectors(atoi(argv[2]));
    if (argc == 3 && strcmp(argv[1], "empty_launches") == 0)
        return launch_empty(atoi(argv[2]));
    if (argc == 3 && strcmp(argv[1], "waited_launches") == 0)
        return launch_and_wait(atoi(argv[2]));
    if (argc == 3 && strcmp(argv[1], "copy_to_host") == 0)
        return copy_to_host(atoi(argv[2]));
    fprintf(stderr, "usage: %s vector_add|empty_launches|waited_launches|copy_to_host NUMBER\n",
            argv[0]);
    return 2;
}
