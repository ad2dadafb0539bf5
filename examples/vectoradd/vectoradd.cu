// Adds two vectors. The clock reads mark a region for the instruction histogram.
#include <cstdio>
#include <cstdlib>
#include <vector>

__global__ void vecAdd(const float *a, const float *b, float *c, unsigned *ticks, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned start = clock();
    if (i < n)
        c[i] = a[i] + b[i];
    ticks[blockIdx.x] = clock() - start;
}

static void check(cudaError_t status)
{
    if (status != cudaSuccess) {
        fprintf(stderr, "vectoradd: %s\n", cudaGetErrorString(status));
        exit(1);
    }
}

int main()
{
    const int n = 1000;
    const int block = 256;
    const int grid = (n + block - 1) / block;
    const size_t bytes = n * sizeof(float);

    std::vector<float> values(n);
    for (int i = 0; i < n; i++)
        values[i] = float(i);

    float *a, *c;
    unsigned *ticks;
    check(cudaMalloc(&a, bytes));
    check(cudaMalloc(&c, bytes));
    check(cudaMalloc(&ticks, grid * sizeof *ticks));
    check(cudaMemcpy(a, values.data(), bytes, cudaMemcpyHostToDevice));
    vecAdd<<<grid, block>>>(a, a, c, ticks, n);
    check(cudaMemcpy(values.data(), c, bytes, cudaMemcpyDeviceToHost));

    int wrong = 0;
    for (int i = 0; i < n; i++)
        wrong += values[i] != float(2 * i);
    printf("%d of %d sums are right\n", n - wrong, n);
    return wrong != 0;
}
