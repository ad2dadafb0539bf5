// A large launch whose last block faults, hangs or makes a NaN, or all of whose blocks race.
#include <cstring>

enum Flaw {
    FAULT,
    HANG,
    MAKE_NAN,
    RACE
};

__global__ void innocent(int *words)
{
    words[threadIdx.x] = 0;
}

__global__ void guilty(int *words, int *nowhere, Flaw flaw)
{
    __shared__ int passed[64];
    passed[threadIdx.x] = threadIdx.x;
    if (flaw != RACE)
        __syncthreads();
    words[blockIdx.x * 64 + threadIdx.x] = passed[63 - threadIdx.x];
    if (flaw == RACE || blockIdx.x + 1 < gridDim.x)
        return;
    // By then the sampled blocks have ended. A hang lasts for 15 seconds.
    for (int i = 0; i < (flaw == HANG ? 15000 : 500); i++)
        __nanosleep(1000000);
    if (flaw == FAULT)
        *nowhere = 1;
    if (flaw == MAKE_NAN)
        ((float *)words)[threadIdx.x] = rsqrtf(-1.0F - passed[threadIdx.x]); // makes a NaN
}

int main(int, char **argv)
{
    Flaw flaw = !strcmp(argv[1], "fault")  ? FAULT
                : !strcmp(argv[1], "hang") ? HANG
                : !strcmp(argv[1], "nan")  ? MAKE_NAN
                                           : RACE;
    int *words;
    cudaMalloc(&words, 1000 * 64 * sizeof *words);
    innocent<<<1, 64>>>(words);
    guilty<<<1000, 64>>>(words, nullptr, flaw);
    innocent<<<1, 64>>>(words);
    return cudaDeviceSynchronize() != cudaSuccess;
}
