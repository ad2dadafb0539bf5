// Kernels on two streams each wait for the other's flag before raising their own.
#include "planted.cuh"

__global__ void client(volatile int *request, volatile int *reply, bool fixed, Deadline deadline)
{
    if (fixed)
        *request = 1;
    while (*reply == 0 && !*deadline) { // hangs here
    }
    *request = 2;
}

__global__ void server(volatile int *request, volatile int *reply, Deadline deadline)
{
    while (*request == 0 && !*deadline) { // hangs here
    }
    *reply = 1;
}

int main(int argc, char **argv)
{
    int *flags = device_zeros(2);
    cudaStream_t streams[2];
    for (cudaStream_t &stream : streams)
        check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));

    // Loading a kernel at its first launch would wait for the one that is running.
    cudaFuncAttributes attributes;
    check(cudaFuncGetAttributes(&attributes, client));
    check(cudaFuncGetAttributes(&attributes, server));

    Deadline deadline = start_deadline();
    client<<<1, 1, 0, streams[0]>>>(&flags[0], &flags[1], wants_fix(argc, argv), deadline);
    server<<<1, 1, 0, streams[1]>>>(&flags[0], &flags[1], deadline);
    return await_kernels(deadline);
}
