#include "inject/graph_nodes.h"

#include "inject/session.h"

#include <stdlib.h>
#include <string.h>

struct survey {
    struct buffer nodes;   /* struct graph_node */
    struct buffer written; /* CUdeviceptr: where copy and fill nodes start writing */
};

void graph_node_clear(struct graph_node *node)
{
    kernel_release(node->kernel);
    free(node->decline_reason);
    twin_arguments_free(&node->arguments);
    node->kernel = NULL;
    node->decline_reason = NULL;
    node->route = 0;
}

static void decline(struct graph_node *node, const char *reason)
{
    node->route = 0;
    node->decline_reason = strdup(reason);
}

static bool use_twin(struct graph_node *node, struct context *context,
                     CUDA_KERNEL_NODE_PARAMS *parameters, struct error *err)
{
    if (!launch_prepare_twin(context, node->kernel, &node->shape, err))
        return false;
    struct channel_parameter channel =
        launch_channel_parameter(context, node->kernel, &node->shape);
    if (!twin_arguments_init(&node->arguments, node->kernel, parameters->kernelParams,
                             parameters->extra, &channel, err))
        return false;

    /* The node's own copy of its arguments does not outlive the swap. */
    parameters->kernelParams = node->arguments.pointers;
    parameters->extra = NULL;
    node->original = *parameters;
    parameters->func = node->kernel->twin->function;
    parameters->kern = NULL;
    node->route = channel.route;
    return true;
}

void graph_node_translate(struct graph_node *node, CUcontext current,
                          CUDA_KERNEL_NODE_PARAMS *parameters, const char *decline_reason)
{
    const uint32_t grid[] = {parameters->gridDimX, parameters->gridDimY, parameters->gridDimZ};
    const uint32_t block[] = {parameters->blockDimX, parameters->blockDimY, parameters->blockDimZ};
    memcpy(node->shape.grid, grid, sizeof grid);
    memcpy(node->shape.block, block, sizeof block);
    node->shape.shared_bytes = parameters->sharedMemBytes;
    node->context = parameters->ctx ? parameters->ctx : current;
    if (driver.cuCtxPushCurrent_v2(node->context) != CUDA_SUCCESS)
        return;

    struct error err;
    struct context *context = context_get(node->context);
    CUfunction handle = parameters->func ? parameters->func : (CUfunction)parameters->kern;
    node->kernel = context ? context_kernel(context, handle) : NULL;
    if (node->kernel && node->kernel->is_selected) {
        if (decline_reason)
            decline(node, decline_reason);
        else if (!use_twin(node, context, parameters, &err))
            decline(node, err.message);
    }
    CUcontext popped;
    driver.cuCtxPopCurrent_v2(&popped);
}

static void note_kernel(struct survey *survey, CUgraphNode handle, CUgraphNode top)
{
    struct graph_node node = {.handle = handle, .top = top};
    CUlaunchAttributeValue value = {0};
    if (!driver.cuGraphKernelNodeGetAttribute(handle, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                              &value))
        memcpy(node.shape.cluster, &value.clusterDim, sizeof node.shape.cluster);
    buffer_append(&survey->nodes, &node, sizeof node);
}

static void note_write(struct survey *survey, CUgraphNode handle, CUgraphNodeType type)
{
    CUDA_MEMCPY3D copy = {0};
    CUDA_MEMSET_NODE_PARAMS fill = {0};
    if (type == CU_GRAPH_NODE_TYPE_MEMCPY)
        driver.cuGraphMemcpyNodeGetParams(handle, &copy);
    else
        driver.cuGraphMemsetNodeGetParams(handle, &fill);
    CUdeviceptr start = fill.dst + copy.dstDevice + copy.dstXInBytes;
    buffer_append(&survey->written, &start, sizeof start);
}

/* NOLINTNEXTLINE(misc-no-recursion): child graphs nest as deep as the driver let them. */
static void survey_graph(struct survey *survey, CUgraph graph, CUgraphNode top)
{
    size_t count = 0;
    if (driver.cuGraphGetNodes(graph, NULL, &count) != CUDA_SUCCESS || count == 0)
        return;
    CUgraphNode *handles = calloc(count, sizeof(CUgraphNode));
    if (!handles || driver.cuGraphGetNodes(graph, handles, &count) != CUDA_SUCCESS)
        count = 0;

    for (size_t i = 0; i < count; i++) {
        CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
        CUgraph child = NULL;
        driver.cuGraphNodeGetType(handles[i], &type);
        if (type == CU_GRAPH_NODE_TYPE_KERNEL)
            note_kernel(survey, handles[i], top ? top : handles[i]);
        else if (type == CU_GRAPH_NODE_TYPE_MEMCPY || type == CU_GRAPH_NODE_TYPE_MEMSET)
            note_write(survey, handles[i], type);
        else if (type == CU_GRAPH_NODE_TYPE_CONDITIONAL && config_rewrites(session_config()))
            log_warning("kernels inside a graph's conditional node run untraced");
        else if (type == CU_GRAPH_NODE_TYPE_GRAPH &&
                 !driver.cuGraphChildGraphNodeGetGraph(handles[i], &child))
            survey_graph(survey, child, top ? top : handles[i]);
    }
    free(handles);
}

/* A twin's constants are refreshed ahead of the graph, which would be too early. */
static bool writes_constants(const struct survey *survey, const struct twin *twin)
{
    const CUdeviceptr *starts = (const CUdeviceptr *)survey->written.data;
    for (size_t i = 0; i < survey->written.size / sizeof *starts; i++) {
        if (starts[i] - twin->original_constants < twin->constant_bytes)
            return true;
    }
    return survey->written.failed;
}

void graph_nodes_swap_in(struct graph_nodes *list, CUgraph graph, CUcontext current,
                         const char *decline_reason)
{
    struct survey survey = {0};
    survey_graph(&survey, graph, NULL);
    list->nodes = (struct graph_node *)survey.nodes.data;
    list->count = survey.nodes.size / sizeof *list->nodes;

    for (size_t i = 0; i < list->count; i++) {
        struct graph_node *node = &list->nodes[i];
        CUDA_KERNEL_NODE_PARAMS parameters = {0};
        struct error err;
        if (driver.cuGraphKernelNodeGetParams_v2(node->handle, &parameters) != CUDA_SUCCESS)
            continue;
        graph_node_translate(node, current, &parameters, decline_reason);
        if (!node->kernel || node->route == 0)
            continue;
        if (writes_constants(&survey, node->kernel->twin))
            decline(node, "its graph writes the constants that it reads");
        else if (!DRIVER_CALL(&err, cuGraphKernelNodeSetParams_v2, node->handle, &parameters))
            decline(node, err.message);
    }
    buffer_free(&survey.written);
}

void graph_nodes_swap_back(struct graph_nodes *list)
{
    for (size_t i = 0; i < list->count; i++) {
        struct graph_node *node = &list->nodes[i];
        struct error err;
        if (node->route != 0 &&
            !DRIVER_CALL(&err, cuGraphKernelNodeSetParams_v2, node->handle, &node->original))
            log_warning("a graph's node keeps the twin of %s: %s", node->kernel->facts.mangled_name,
                        err.message);
        twin_arguments_free(&node->arguments);
    }
}

void graph_nodes_free(struct graph_nodes *list)
{
    for (size_t i = 0; i < list->count; i++)
        graph_node_clear(&list->nodes[i]);
    free(list->nodes);
    *list = (struct graph_nodes){0};
}
