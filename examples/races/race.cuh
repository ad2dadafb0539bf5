// What the planted races share. Each program takes `fixed` as its argument to run without its bug,
// and exits with 1 if it finds a wrong result.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>

// Stands for several microseconds of real work, which is what hides each race.
__host__ __device__ inline unsigned crunch(unsigned value)
{
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (int i = 0; i < 400; i++)
        value = (value ^ value >> 15) * 2654435761u + 1;
    return value;
}

inline bool wants_fix(int argc, char **argv)
{
    return argc > 1 && strcmp(argv[1], "fixed") == 0;
}

inline void check(cudaError_t status)
{
    if (status != cudaSuccess) {
        fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(status));
        exit(2);
    }
}

// Checks each thread's result against `expected`, and returns the exit status.
template <int Threads, typename Expected> int verdict(const unsigned *results, Expected expected)
{
    unsigned found[Threads];
    check(cudaMemcpy(found, results, sizeof found, cudaMemcpyDeviceToHost));
    int wrong = 0;
    for (unsigned thread = 0; thread < Threads; thread++)
        wrong += found[thread] != expected(thread);
    printf("%d of %d results are wrong\n", wrong, Threads);
    return wrong != 0;
}

inline unsigned *new_array(int count)
{
    unsigned *array;
    check(cudaMalloc(&array, count * sizeof *array));
    return array;
}
