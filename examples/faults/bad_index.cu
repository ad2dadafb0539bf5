// One of a thousand indices is far outside its table. With "graph", a CUDA graph launches the
// kernel; with "fixed", every index is sound.
#include <cstdio>
#include <numeric>
#include <string>
#include <vector>

__device__ inline float look_up(const float *table, int index)
{
    return table[index]; // faults here
}

__global__ void gather(const float *table, const int *indices, float *out)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = look_up(table, indices[i]);
}

int main(int argc, char **argv)
{
    const std::string variant = argc > 1 ? argv[1] : "";
    const int count = 1024;
    std::vector<int> values(count);
    std::iota(values.begin(), values.end(), 0);
    if (variant != "fixed")
        values[613] = 1 << 28;

    float *table, *out;
    int *indices;
    cudaStream_t stream;
    cudaMalloc(&table, count * sizeof *table);
    cudaMalloc(&out, count * sizeof *out);
    cudaMalloc(&indices, count * sizeof *indices);
    cudaMemcpy(indices, values.data(), count * sizeof *indices, cudaMemcpyHostToDevice);
    cudaStreamCreate(&stream);

    if (variant == "graph")
        cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    gather<<<count / 256, 256, 0, stream>>>(table, indices, out);
    if (variant == "graph") {
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        cudaStreamEndCapture(stream, &graph);
        cudaGraphInstantiate(&executable, graph);
        cudaGraphLaunch(executable, stream);
    }

    cudaError_t status = cudaStreamSynchronize(stream);
    puts(cudaGetErrorString(status));
    return status != cudaSuccess;
}
