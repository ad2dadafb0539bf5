// Graphs that are changed after their instantiation, or that the device steers.
#include "cases.cuh"

#include <algorithm>
#include <cuda.h>

__constant__ uint32_t factor = 1;

KERNEL add(uint32_t *data, uint32_t amount)
{
    atomicAdd(data, amount);
}

KERNEL triple(uint32_t *data, uint32_t amount)
{
    if (blockIdx.x + threadIdx.x == 0)
        *data = *data * 3 + amount;
}

KERNEL read_factor(uint32_t *data, uint32_t)
{
    data[1] = factor;
}

static uint32_t *data;
static cudaStream_t stream;
static cudaGraphExec_t executable;

static cudaGraph_t new_graph()
{
    cudaGraph_t graph;
    if (!data) {
        data = device_words(256);
        CHECK(cudaStreamCreate(&stream));
    }
    CHECK(cudaGraphCreate(&graph, 0));
    return graph;
}

struct Kernel {
    uint32_t *target;
    uint32_t amount;
    void *pointers[2] = {&target, &amount};
    cudaKernelNodeParams parameters;

    Kernel(void (*function)(uint32_t *, uint32_t), int blocks, uint32_t *place = data)
        : target(place), amount(blocks), parameters{(void *)function, blocks, 32, 0, pointers}
    {
    }
};

static cudaGraphNode_t add_node(cudaGraph_t graph, const Kernel &kernel,
                                std::vector<cudaGraphNode_t> after = {})
{
    cudaGraphNode_t node;
    CHECK(cudaGraphAddKernelNode(&node, graph, after.data(), after.size(), &kernel.parameters));
    return node;
}

static void set_node(cudaGraphNode_t node, const Kernel &kernel)
{
    CHECK(cudaGraphExecKernelNodeSetParams(executable, node, &kernel.parameters));
}

static void update_from(cudaGraph_t graph)
{
    cudaGraphExecUpdateResultInfo result;
    CHECK(cudaGraphExecUpdate(executable, graph, &result));
}

static void replay()
{
    CHECK(cudaGraphLaunch(executable, stream));
    report(data, 256);
}

static void kept_pointers_case()
{
    cudaGraph_t graph = new_graph();
    cudaGraphNode_t node = add_node(graph, {add, 2});
    cudaKernelNodeParams before, after;
    CHECK(cudaGraphKernelNodeGetParams(node, &before));
    CHECK(cudaGraphInstantiate(&executable, graph));
    replay();
    CHECK(cudaGraphKernelNodeGetParams(node, &after));
    printf("same=%d\n", before.kernelParams == after.kernelParams);
    before.gridDim = 3;
    CHECK(cudaGraphExecKernelNodeSetParams(executable, node, &before));
    CHECK(cudaGraphDestroy(graph));
    replay();
    CHECK(cudaGraphExecDestroy(executable));
}

static void update_in_another_order_case()
{
    cudaGraph_t graph = new_graph(), update = new_graph();
    cudaGraphNode_t first = add_node(graph, {add, 1});
    add_node(graph, {triple, 1}, {first});
    cudaGraphNode_t late = add_node(update, {triple, 3}), early = add_node(update, {add, 2});
    CHECK(cudaGraphAddDependencies(update, &early, &late, nullptr, 1));
    CHECK(cudaGraphInstantiate(&executable, graph));
    update_from(update);
    replay();
    set_node(first, {add, 5});
    replay();
}

static void replaced_child_case()
{
    cudaGraph_t graph = new_graph(), child = new_graph(), update = new_graph();
    cudaGraphNode_t outer;
    add_node(child, {add, 2});
    add_node(update, {triple, 3});
    CHECK(cudaGraphAddChildGraphNode(&outer, graph, nullptr, 0, child));
    CHECK(cudaGraphInstantiate(&executable, graph));
    replay();
    cudaGraphNodeParams parameters = {cudaGraphNodeTypeGraph};
    parameters.graph.graph = update;
    CHECK(cudaGraphExecNodeSetParams(executable, outer, &parameters));
    replay();
}

// Two sinks alike, whose streams are joined in the order given.
static cudaGraph_t capture_forked(int first_joined)
{
    cudaStream_t sides[2];
    cudaEvent_t event;
    cudaGraph_t graph = new_graph();
    CHECK(cudaEventCreate(&event));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaEventRecord(event, stream));
    for (int i : {0, 1}) {
        CHECK(cudaStreamCreateWithFlags(&sides[i], cudaStreamNonBlocking));
        CHECK(cudaStreamWaitEvent(sides[i], event));
        add<<<i + 1, 32, 0, sides[i]>>>(data + i, 1);
    }
    for (int i : {first_joined, 1 - first_joined}) {
        CHECK(cudaEventRecord(event, sides[i]));
        CHECK(cudaStreamWaitEvent(stream, event));
    }
    CHECK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static void tied_sinks_case()
{
    cudaGraph_t graph = capture_forked(0);
    cudaGraphNode_t nodes[2];
    size_t count = 2;
    CHECK(cudaGraphGetNodes(graph, nodes, &count));
    CHECK(cudaGraphInstantiate(&executable, graph));
    update_from(capture_forked(atoi(arguments[0])));
    CHECK(cudaGraphNodeSetEnabled(executable, nodes[0], 0));
    replay();
}

static void copy_moved_to_constants_case()
{
    cudaGraph_t graph = new_graph();
    cudaGraphNode_t copy;
    CHECK(cudaGraphAddMemcpyNode1D(&copy, graph, nullptr, 0, data + 8, data + 9, 4,
                                   cudaMemcpyDeviceToDevice));
    add_node(graph, {read_factor, 1}, {copy});
    CHECK(cudaGraphInstantiate(&executable, graph));
    replay();
    CHECK(cudaGraphExecMemcpyNodeSetParamsToSymbol(executable, copy, factor, data + 9, 4, 0,
                                                   cudaMemcpyDeviceToDevice));
    replay();
}

static void kernel_that_writes_constants_case()
{
    cudaGraph_t graph = new_graph();
    uint32_t *place;
    CHECK(cudaGetSymbolAddress((void **)&place, factor));
    add_node(graph, {read_factor, 1}, {add_node(graph, {triple, 1, place})});
    CHECK(cudaGraphInstantiate(&executable, graph));
    replay();
}

KERNEL grow(cudaGraphDeviceNode_t node)
{
    cudaGraphKernelNodeSetGridDim(node, dim3(8));
}

static void device_update_case()
{
    cudaGraph_t graph = new_graph();
    cudaLaunchAttribute attribute = {cudaLaunchAttributeDeviceUpdatableKernelNode};
    attribute.val.deviceUpdatableKernelNode = {1};
    cudaLaunchConfig_t config = {2, 32, 0, stream, &attribute, 1};
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaLaunchKernelEx(&config, add, data, 1));
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphUpload(executable, stream));
    grow<<<1, 1, 0, stream>>>(attribute.val.deviceUpdatableKernelNode.devNode);
    CHECK(cudaStreamSynchronize(stream));
    replay();
}

KERNEL go_on(uint32_t *count, cudaGraphConditionalHandle condition)
{
    cudaGraphSetConditional(condition, ++*count % 4 != 0);
}

static cudaGraphNode_t add_go_on(cudaGraph_t graph, cudaGraphConditionalHandle condition,
                                 std::vector<cudaGraphNode_t> after)
{
    void *pointers[] = {&data, &condition};
    cudaKernelNodeParams kernel = {(void *)go_on, 1, 1, 0, pointers};
    cudaGraphNode_t node;
    CHECK(cudaGraphAddKernelNode(&node, graph, after.data(), after.size(), &kernel));
    return node;
}

// With "racing", the loop does not depend on the kernel that starts it.
static void loop_case()
{
    cudaGraph_t graph = new_graph();
    cudaGraphNodeParams loop = {cudaGraphNodeTypeConditional};
    cudaGraphNode_t node;
    CHECK(cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph));
    loop.conditional.type = cudaGraphCondTypeWhile;
    loop.conditional.size = 1;
    cudaGraphNode_t starter = add_go_on(graph, loop.conditional.handle, {});
    CHECK(cudaGraphAddNode(&node, graph, &starter, nullptr, arguments[0] ? 0 : 1, &loop));
    cudaGraph_t body = loop.conditional.phGraph_out[0];
    add_go_on(body, loop.conditional.handle, {add_node(body, {add, 2, data + 1})});
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphDestroy(graph));
    replay();
    replay();
}

KERNEL mark_multiprocessor(uint32_t *marks)
{
    uint32_t index;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(index));
    marks[index % 256] = ~0u;
    __nanosleep(20000);
}

static void green_context_case()
{
    cudaGraph_t graph = new_graph();
    CUdevResource all, part;
    CUdevResourceDesc description;
    CUgreenCtx green;
    unsigned groups = 1;
    CHECK(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
    CHECK(cuDevSmResourceSplitByCount(&part, &groups, &all, nullptr, 0, 16));
    CHECK(cuDevResourceGenerateDesc(&description, &part, 1));
    CHECK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    CHECK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    mark_multiprocessor<<<256, 32, 0, stream>>>(data);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaStreamSynchronize(stream));
    uint32_t marks[256];
    CHECK(cudaMemcpy(marks, data, sizeof marks, cudaMemcpyDeviceToHost));
    unsigned used = std::count(marks, marks + 256, ~0u);
    printf("confined=%d\n", used > 0 && used <= part.sm.smCount);
}

// The kernel's limit falls below what its node was given.
static void lowered_limit_case()
{
    cudaGraph_t graph = new_graph();
    Kernel kernel{add, 1};
    kernel.parameters.sharedMemBytes = 100000;
    CHECK(cudaFuncSetAttribute(add, cudaFuncAttributeMaxDynamicSharedMemorySize, 100000));
    add_node(graph, kernel);
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaFuncSetAttribute(add, cudaFuncAttributeMaxDynamicSharedMemorySize, 1000));
    for (int i = 0; i < 3; i++)
        replay();
}

int main(int, char **argv)
{
    return run_case(argv, {CASE(kept_pointers), CASE(update_in_another_order), CASE(replaced_child),
                           CASE(tied_sinks), CASE(copy_moved_to_constants),
                           CASE(kernel_that_writes_constants), CASE(device_update), CASE(loop),
                           CASE(green_context), CASE(lowered_limit)});
}
