// What a twin takes over from its kernel, and what it costs the program.
#define CUDA_ENABLE_DEPRECATED
#include "cases.cuh"

#include <cuda.h>
#include <utility>

KERNEL __block_size__((128, 1, 1), (2, 1, 1)) sized(uint32_t *data)
{
    atomicAdd(data, 1);
}

static void block_size_case()
{
    uint32_t *data = device_words(1);
    sized<<<4>>>(data);
    report(data, 1);
}

// A copy of this for each of the kernels would not fit on the GPU.
__device__ uint32_t zeros[1 << 28];
__device__ uint32_t table[1 << 18] = {3, 5, 7};
__device__ uint32_t *into_table = &table[2];

template <int N> __global__ void touch(uint32_t *data)
{
    data[N] = (zeros[N << 20] += table[1]) + (*into_table)++;
    if (N == 7)
        printf("text beside the table\n");
}

template <int... N> static void touch_all(uint32_t *data, std::integer_sequence<int, N...>)
{
    (touch<N><<<1, 1>>>(data), ...);
}

static void arrays_case()
{
    uint32_t *data = device_words(200);
    touch_all(data, std::make_integer_sequence<int, 200>());
    report(data, 200);
}

KERNEL await(volatile uint32_t *flag)
{
    for (long long start = clock64(); *flag == 0 && clock64() - start < DEADLINE;)
        __nanosleep(100000);
    flag[1] = *flag;
}

KERNEL release(volatile uint32_t *flag)
{
    *flag = 1;
}

// `release` is loaded in the way that the argument names, and then `await` waits for it.
static void late_load_case()
{
    uint32_t *flag = device_words(2);
    cudaStream_t streams[2];
    CUfunction function;
    for (cudaStream_t &stream : streams)
        CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    if (arguments[0] == std::string("run"))
        release<<<1, 1>>>(flag + 1);
    else if (arguments[0] == std::string("looked_up"))
        CHECK(cudaGetFuncBySymbol(&function, (void *)release));
    CHECK(cudaDeviceSynchronize());
    await<<<1, 1, 0, streams[0]>>>(flag);
    release<<<1, 1, 0, streams[1]>>>(flag);
    report(flag, 2);
}

// Here `release` is in a library of its own, with as many bytes of data as the argument says.
static void other_library_case()
{
    std::string ptx = ".version 8.0\n.target sm_75\n.address_size 64\n"
                      ".visible .global .b8 padding[" +
                      std::string(arguments[0]) + R"(] = {1};
        .visible .entry release(.param .u64 flag) {
            .reg .u64 address;
            ld.param.u64 address, [flag];
            st.volatile.u32 [address], 1;
        })";
    uint32_t *flag = device_words(2);
    void *pointers[] = {&flag};
    cudaStream_t streams[2];
    CUlibrary library;
    CUkernel kernel;
    CHECK(cuLibraryLoadData(&library, ptx.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    CHECK(cuLibraryGetKernel(&kernel, library, "release"));
    for (cudaStream_t &stream : streams)
        CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    await<<<1, 1, 0, streams[0]>>>(flag);
    CHECK(cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, streams[1], pointers, nullptr));
    report(flag, 2);
}

static void several_devices_case()
{
    uint32_t *flag = device_words(1);
    void *pointers[] = {&flag};
    CUDA_LAUNCH_PARAMS launch = {nullptr, 1, 1, 1, 1, 1, 1, 0, nullptr, pointers};
    CHECK(cudaGetFuncBySymbol(&launch.function, (void *)release));
    CHECK(cudaStreamCreate(&launch.hStream));
    CHECK(cuLaunchCooperativeKernelMultiDevice(&launch, 1, 0));
    report(flag, 1);
}

int main(int, char **argv)
{
    return run_case(argv, {CASE(block_size), CASE(arrays), CASE(late_load), CASE(other_library),
                           CASE(several_devices)});
}
