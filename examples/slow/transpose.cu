// A matrix transpose that wastes most of its stores. With the argument `fixed`, it turns each tile
// in shared memory first.
#include <cstdio>
#include <cstring>

constexpr int SIDE = 128;
constexpr int TILE = 32;

__global__ void transpose(float *out, const float *in)
{
    int x = blockIdx.x * TILE + threadIdx.x;
    int y = blockIdx.y * TILE + threadIdx.y;
    out[x * SIDE + y] = in[y * SIDE + x];
}

__global__ void transpose_tiled(float *out, const float *in)
{
    __shared__ float tile[TILE][TILE + 1]; // the padding spreads a column over all the banks
    int left = blockIdx.x * TILE;
    int top = blockIdx.y * TILE;
    tile[threadIdx.y][threadIdx.x] = in[(top + threadIdx.y) * SIDE + left + threadIdx.x];
    __syncthreads();
    out[(left + threadIdx.y) * SIDE + top + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

int main(int argc, char **argv)
{
    static float values[SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++)
        values[i] = float(i);
    float *in, *out;
    cudaMalloc(&in, sizeof values);
    cudaMalloc(&out, sizeof values);
    cudaMemcpy(in, values, sizeof values, cudaMemcpyHostToDevice);

    bool fixed = argc > 1 && strcmp(argv[1], "fixed") == 0;
    auto kernel = fixed ? transpose_tiled : transpose;
    kernel<<<dim3(SIDE / TILE, SIDE / TILE), dim3(TILE, TILE)>>>(out, in);
    cudaError_t status = cudaMemcpy(values, out, sizeof values, cudaMemcpyDeviceToHost);
    if (status != cudaSuccess) {
        fprintf(stderr, "transpose: %s\n", cudaGetErrorString(status));
        return 2;
    }

    int wrong = 0;
    for (int i = 0; i < SIDE * SIDE; i++)
        wrong += values[i] != float(i % SIDE * SIDE + i / SIDE);
    printf("%d elements are wrong\n", wrong);
    return wrong != 0;
}
