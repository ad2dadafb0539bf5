// Every way of launching a kernel.
#define CUDA_ENABLE_DEPRECATED
#include "cases.cuh"

#include <barrier>
#include <cooperative_groups.h>
#include <csignal>
#include <cuda.h>
#include <dlfcn.h>
#include <malloc.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

__constant__ uint32_t factor = 3;

KERNEL scale(uint32_t *data, uint32_t offset)
{
    uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
    data[i] = data[i] * factor + offset;
}

KERNEL negate(uint32_t *data, uint32_t offset)
{
    uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
    data[i] = offset - data[i];
}

KERNEL clustered(uint32_t *data)
{
    extern __shared__ uint32_t mailbox[];
    auto cluster = cooperative_groups::this_cluster();
    mailbox[20000] = data[blockIdx.x];
    cluster.sync();
    uint32_t neighbour = (cluster.block_rank() + 1) % cluster.num_blocks();
    data[blockIdx.x] = *cluster.map_shared_rank(&mailbox[20000], neighbour);
    cluster.sync();
}

KERNEL __cluster_dims__(2, 1, 1) paired(uint32_t *data)
{
    data[blockIdx.x] += cooperative_groups::this_cluster().num_blocks();
}

static CUfunction function_of(const void *kernel)
{
    CUfunction function;
    CHECK(cudaGetFuncBySymbol(&function, kernel));
    return function;
}

static void launch_cluster(uint32_t *data, cudaStream_t stream)
{
    cudaLaunchAttribute attribute = {cudaLaunchAttributeClusterDimension};
    attribute.val.clusterDim = {4, 1, 1};
    cudaLaunchConfig_t config = {8, 32, 100000, stream, &attribute, 1};
    CHECK(cudaFuncSetAttribute(clustered, cudaFuncAttributeMaxDynamicSharedMemorySize, 100000));
    CHECK(cudaLaunchKernelEx(&config, clustered, data));
}

static void direct_case()
{
    uint32_t *data = device_words(256);
    scale<<<1, 32>>>(data, 1);
    launch_cluster(data, 0);
    paired<<<4, 32>>>(data);

    struct {
        uint32_t *data;
        uint32_t offset;
    } packed = {data, 5};
    size_t size = sizeof packed.data + sizeof packed.offset;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    CUfunction function = function_of((void *)scale);
    CHECK(cuLaunchKernel(function, 2, 1, 1, 32, 1, 1, 0, 0, nullptr, extra));
    CHECK(cudaDeviceSynchronize());

    CHECK(cuFuncSetBlockShape(function, 64, 1, 1));
    CHECK(cuParamSetv(function, 0, &data, sizeof data));
    CHECK(cuParamSeti(function, sizeof data, 9));
    CHECK(cuParamSetSize(function, size));
    CHECK(cuLaunch(function));
    CHECK(cuLaunchGrid(function, 2, 1));
    CHECK(cuLaunchGridAsync(function, 3, 1, CU_STREAM_LEGACY));
    report(data, 256);
}

static void refused_launch_case()
{
    uint32_t *data = device_words(32);
    scale<<<1, 32, 1 << 20>>>(data, 1);
    report(data, 32);
    scale<<<1, 32>>>(data, 1);
    report(data, 32);
}

static cudaGraph_t capture(cudaStream_t stream, uint32_t *data, int blocks, uint32_t offset)
{
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    scale<<<blocks, 32, 0, stream>>>(data, offset);
    launch_cluster(data, stream);
    CHECK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static void captured_graph_case()
{
    uint32_t *data = device_words(256);
    cudaStream_t stream;
    cudaGraphExec_t executable;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaGraphInstantiate(&executable, capture(stream, data, 1, 1)));
    sleep(arguments[0] ? atoi(arguments[0]) : 0);
    for (uint32_t replay = 0; replay < 3; replay++) {
        CHECK(cudaMemcpyToSymbolAsync(factor, &replay, sizeof replay, 0, cudaMemcpyHostToDevice,
                                      stream));
        CHECK(cudaGraphLaunch(executable, stream));
    }
    cudaGraphExecUpdateResultInfo update;
    CHECK(cudaGraphExecUpdate(executable, capture(stream, data, 4, 2), &update));
    CHECK(cudaGraphLaunch(executable, stream));
    report(data, 256);
}

static void built_graph_case()
{
    uint32_t *data = device_words(256);
    uint32_t offset = 4;
    void *parameters[] = {&data, &offset};
    cudaKernelNodeParams kernel = {(void *)scale, 1, 32, 0, parameters};
    cudaGraph_t graph, child;
    cudaGraphNode_t first, inner, second;
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphCreate(&child, 0));
    CHECK(cudaGraphAddKernelNode(&first, graph, nullptr, 0, &kernel));
    kernel.func = (void *)negate;
    kernel.gridDim = 2;
    CHECK(cudaGraphAddKernelNode(&inner, child, nullptr, 0, &kernel));
    CHECK(cudaGraphAddChildGraphNode(&second, graph, &first, 1, child));

    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphLaunch(executable, 0));
    cudaKernelNodeParams read;
    CHECK(cudaGraphKernelNodeGetParams(first, &read));
    printf("kept=%d offset=%u\n", read.func == (void *)scale, *(uint32_t *)read.kernelParams[1]);

    kernel.gridDim = 3;
    offset = 11;
    CHECK(cudaGraphExecKernelNodeSetParams(executable, first, &kernel));
    CHECK(cudaGraphLaunch(executable, 0));
    kernel.gridDim = 4;
    CHECK(cudaGraphKernelNodeSetParams(inner, &kernel));
    CHECK(cudaGraphExecChildGraphNodeSetParams(executable, second, child));
    CHECK(cudaGraphNodeSetEnabled(executable, first, 0));
    CHECK(cudaGraphLaunch(executable, 0));
    report(data, 256);
}

static void graph_that_writes_constants_case()
{
    uint32_t *data = device_words(32);
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaMemcpyToSymbolAsync(factor, data + 5, 4, 0, cudaMemcpyDeviceToDevice, stream));
    scale<<<1, 32, 0, stream>>>(data, 0);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphLaunch(executable, stream));
    report(data, 32);
}

__device__ uint32_t await_flag(volatile uint32_t *flag)
{
    long long deadline = clock64() + DEADLINE;
    while (*flag != 1 && clock64() < deadline)
        __nanosleep(100000);
    return *flag;
}

KERNEL ping(volatile uint32_t *flags)
{
    flags[0] = 1;
    flags[2] = await_flag(&flags[1]);
}

KERNEL pong(volatile uint32_t *flags)
{
    flags[3] = await_flag(&flags[0]);
    flags[1] = 1;
}

static void exchange_case()
{
    uint32_t *flags = device_words(4);
    cudaStream_t streams[2];
    cudaFuncAttributes attributes;
    CHECK(cudaFuncGetAttributes(&attributes, ping));
    CHECK(cudaFuncGetAttributes(&attributes, pong));
    for (cudaStream_t &stream : streams)
        CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    ping<<<1, 1, 0, streams[0]>>>(flags);
    pong<<<1, 1, 0, streams[1]>>>(flags);
    report(flags, 4);
}

KERNEL primary(uint32_t *data)
{
    cudaTriggerProgrammaticLaunchCompletion();
    data[threadIdx.x] += 7;
}

KERNEL dependent(uint32_t *data)
{
    cudaGridDependencySynchronize();
    data[threadIdx.x] *= 3;
}

static void dependent_launch_case()
{
    uint32_t *data = device_words(32);
    cudaLaunchAttribute attribute = {cudaLaunchAttributeProgrammaticStreamSerialization};
    attribute.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {1, 32, 0, 0, &attribute, 1};
    for (int round = 0; round < 10; round++) {
        primary<<<1, 32>>>(data);
        CHECK(cudaLaunchKernelEx(&config, dependent, data));
    }
    report(data, 32);
}

// A kernel called `same_name` that adds `amount` to one word, in PTX.
static std::string adder(int amount)
{
    return ".version 8.0\n.target sm_90\n.address_size 64\n"
           ".visible .entry same_name(.param .u64 data) {\n"
           ".reg .u64 address; ld.param.u64 address, [data];\n"
           "red.global.add.u32 [address], " +
           std::to_string(amount) + "; ret; }\n";
}

static void launch_once(CUfunction function, void *data)
{
    void *parameters[] = {&data};
    CHECK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, parameters, nullptr));
}

static void reloaded_modules_case()
{
    uint32_t *data = device_words(1);
    for (int amount : {10, 200, 3000, 10}) {
        CUmodule module;
        CUfunction function;
        CHECK(cuModuleLoadData(&module, adder(amount).c_str()));
        CHECK(cuModuleGetFunction(&function, module, "same_name"));
        launch_once(function, data);
        report(data, 1);
        CHECK(cuModuleUnload(module));
    }
}

static void libraries_case()
{
    uint32_t *data = device_words(1);
    CUlibrary libraries[3];
    CUkernel kernels[3];
    for (int i = 0; i < 3; i++) {
        CHECK(cuLibraryLoadData(&libraries[i], adder(1 << 8 * i).c_str(), 0, 0, 0, 0, 0, 0));
        CHECK(cuLibraryGetKernel(&kernels[i], libraries[i], "same_name"));
    }
    for (int i : {1, 0, 2, 1}) {
        launch_once((CUfunction)kernels[i], data);
        report(data, 1);
    }
}

static void in_threads(int count, void (*work)(int))
{
    std::barrier start(count);
    std::vector<std::jthread> threads;
    for (int i = 0; i < count; i++)
        threads.emplace_back([&, i] {
            start.arrive_and_wait();
            work(i);
        });
}

static void threads_case()
{
    static uint32_t *data = device_words(256);
    in_threads(8, [](int i) {
        for (int round = 0; round < 5; round++)
            scale<<<1, 32, 0, cudaStreamPerThread>>>(data + 32 * i, i);
        CHECK(cudaStreamSynchronize(cudaStreamPerThread));
    });
    report(data, 256);
}

static void contexts_case()
{
    in_threads(8, [](int) {
        CUcontext context;
        CHECK(cuInit(0));
        CHECK(cuCtxCreate(&context, nullptr, 0, 0));
        uint32_t *data = device_words(32);
        scale<<<1, 32>>>(data, 1);
        report(data, 32);
        CHECK(cuCtxDestroy(context));
    });
}

static void forked_workers_case()
{
    for (int worker = 0; worker < 3; worker++) {
        if (fork() != 0)
            continue;
        uint32_t *data = device_words(32);
        sleep(2); // so that all three are alive together
        scale<<<1, 32>>>(data, 1);
        report(data, 32);
        fflush(stdout);
        _exit(0);
    }
    while (wait(nullptr) > 0) {
    }
}

static void fork_after_launch_case()
{
    uint32_t *data = device_words(32);
    scale<<<1, 32>>>(data, 1);
    if (fork() == 0)
        exit(0);
    wait(nullptr);
    scale<<<1, 32>>>(data, 1);
    report(data, 32);
}

// Prints the peak of resident memory, and the heap in use once the writers have caught up, in KiB.
static void many_launches_case()
{
    uint32_t *data = device_words(32);
    for (int launch = 1; launch <= 100000; launch++) {
        negate<<<1, 32>>>(data, launch);
        if (launch % 25000 == 0) {
            rusage usage;
            CHECK(cudaDeviceSynchronize());
            void *tracer = dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW);
            reinterpret_cast<bool (*)()>(dlsym(tracer, "cutracer_flush"))();
            getrusage(RUSAGE_SELF, &usage);
            struct mallinfo2 heap = mallinfo2();
            printf("%ld %zu\n", usage.ru_maxrss, (heap.uordblks + heap.hblkhd) >> 10);
        }
    }
}

KERNEL stuck(volatile uint32_t *data)
{
    data[threadIdx.x] = 1;
    if (threadIdx.x < 32)
        await_flag(&data[100]);
    __syncthreads();
}

static void exit_while_running_case()
{
    stuck<<<1, 64>>>(device_words(128));
}

static void killed_while_running_case()
{
    stuck<<<1, 64>>>(device_words(128));
    sleep(4);
    raise(SIGKILL);
}

static void illegal_address_case()
{
    uint32_t *data = device_words(32);
    negate<<<1, 32>>>((uint32_t *)0x1000, 1);
    report(data, 32);
}

int main(int, char **argv)
{
    return run_case(argv,
                    {CASE(direct), CASE(refused_launch), CASE(captured_graph), CASE(built_graph),
                     CASE(graph_that_writes_constants), CASE(exchange), CASE(dependent_launch),
                     CASE(reloaded_modules), CASE(libraries), CASE(threads), CASE(contexts),
                     CASE(forked_workers), CASE(fork_after_launch), CASE(many_launches),
                     CASE(exit_while_running), CASE(killed_while_running), CASE(illegal_address)});
}
