/* Graphs, with edges, child graphs and conditional nodes. An executable graph is a deep copy. Nodes
   run in the order of their creation. */
#include "standin.h"

struct CUgraphNode_st {
    CUgraphNodeType type;
    CUgraphNode source; /* in an executable graph: the handle that names it */
    bool is_disabled;
    bool is_device_updatable;
    CUgraphNode siblings; /* its graph's nodes, once they have been listed */
    size_t dependencies[MAX_NODES];
    CUgraphEdgeData edge; /* of them all */
    size_t dependency_count;
    CUcontext context;
    struct run run;
    void *pointers[MAX_PARAMETERS];
    CUDA_MEMSET_NODE_PARAMS fill;
    CUgraph inner;
};

struct CUgraph_st {
    size_t count;
    bool lists_sinks_backwards;
    struct CUgraphNode_st nodes[MAX_NODES];
};

struct CUgraphExec_st {
    CUgraph graph;
};

/* For the program to set, and to read. */
uint32_t standin_body_runs = 1;
atomic_int standin_graph_count;

/* NOLINTBEGIN(misc-no-recursion): graphs nest. */
static CUgraph copy_graph(CUgraph graph, bool is_executable)
{
    CUgraph copy = memcpy(malloc(sizeof *copy), graph, sizeof *copy);
    standin_graph_count++;
    for (CUgraphNode node = copy->nodes; node < copy->nodes + copy->count; node++) {
        node->source = is_executable ? node->source : node;
        node->inner = node->inner ? copy_graph(node->inner, is_executable) : NULL;
    }
    return copy;
}

static void free_graph(CUgraph graph)
{
    for (size_t i = 0; i < graph->count; i++) {
        if (graph->nodes[i].inner)
            free_graph(graph->nodes[i].inner);
    }
    standin_graph_count--;
    free(graph);
}

/* It reads the handle, as the driver does, so that a sanitizer sees one that has been freed. */
static CUgraphNode copy_in(CUgraph graph, CUgraphNode handle)
{
    CUgraphNode found = NULL;
    for (CUgraphNode node = graph->nodes; !found && node < graph->nodes + graph->count; node++) {
        if (node->source == handle->source)
            found = node;
        else if (node->inner)
            found = copy_in(node->inner, handle);
    }
    return found;
}

static size_t list_sinks(CUgraph graph, size_t sinks[MAX_NODES])
{
    bool has_dependent[MAX_NODES] = {0};
    size_t count = 0;
    for (CUgraphNode node = graph->nodes; node < graph->nodes + graph->count; node++) {
        for (size_t i = 0; i < node->dependency_count; i++)
            has_dependent[node->dependencies[i]] = true;
    }
    for (size_t i = 0; i < graph->count; i++) {
        size_t index = graph->lists_sinks_backwards ? graph->count - 1 - i : i;
        if (!has_dependent[index])
            sinks[count++] = index;
    }
    return count;
}

static bool pair_graphs(CUgraph own, CUgraph update, bool applies);

static bool pair_nodes(CUgraph own, size_t index, CUgraph update, size_t partner, bool applies)
{
    CUgraphNode node = &own->nodes[index];
    CUgraphNode other = &update->nodes[partner];
    bool ok = node->type == other->type && node->dependency_count == other->dependency_count &&
              (!node->inner || pair_graphs(node->inner, other->inner, applies));
    for (size_t i = 0; ok && i < node->dependency_count; i++)
        ok = pair_nodes(own, node->dependencies[i], update, other->dependencies[i], applies);
    if (applies) {
        node->run = other->run;
        node->fill = other->fill;
    }
    return ok;
}

static bool pair_graphs(CUgraph own, CUgraph update, bool applies)
{
    size_t sinks[2][MAX_NODES];
    size_t count = list_sinks(own, sinks[0]);
    bool ok = own->count == update->count && count == list_sinks(update, sinks[1]);
    for (size_t i = 0; ok && i < count; i++)
        ok = pair_nodes(own, sinks[0][i], update, sinks[1][i], applies);
    return ok;
}

static CUresult run_graph(CUgraph graph, CUstream stream)
{
    CUresult result = CUDA_SUCCESS;
    for (CUgraphNode node = graph->nodes; !result && node < graph->nodes + graph->count; node++) {
        uint32_t runs = node->type == CU_GRAPH_NODE_TYPE_CONDITIONAL ? standin_body_runs : 1;
        if (node->type == CU_GRAPH_NODE_TYPE_MEMSET)
            result = cuMemsetD8Async(node->fill.dst, (uint8_t)node->fill.value, 1, stream);
        else if (node->type == CU_GRAPH_NODE_TYPE_KERNEL && !node->is_disabled)
            result = run_start(&node->run, stream);
        for (uint32_t i = 0; node->inner && !result && i < runs; i++)
            result = run_graph(node->inner, stream);
    }
    return result;
}
/* NOLINTEND(misc-no-recursion) */

static CUresult update_graph(CUgraph own, CUgraph update)
{
    return pair_graphs(own, update, false) && pair_graphs(own, update, true)
               ? CUDA_SUCCESS
               : CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
}

static CUgraphNode add_node(CUgraph graph, CUgraphNodeType type, const CUgraphNode *dependencies,
                            size_t count)
{
    CUgraphNode node = &graph->nodes[graph->count++];
    *node = (struct CUgraphNode_st){type, node, .dependency_count = count,
                                    .context = current_context()};
    for (size_t i = 0; i < count; i++)
        node->dependencies[i] = (size_t)(dependencies[i] - graph->nodes);
    return node;
}

CUgraphNode graph_add_run(CUgraph graph, const struct run *run)
{
    CUgraphNode last = graph->count ? &graph->nodes[graph->count - 1] : NULL;
    CUgraphNode node = add_node(graph, CU_GRAPH_NODE_TYPE_KERNEL, &last, last != NULL);
    node->run = *run;
    return node;
}

static struct run run_of(const CUDA_KERNEL_NODE_PARAMS *parameters)
{
    CUfunction handle = parameters->func ? parameters->func : (CUfunction)parameters->kern;
    struct run run = RUN_OF(handle, parameters);
    run_pack(&run, parameters->kernelParams, parameters->extra);
    return run;
}

CUresult cuGraphCreate(CUgraph *phGraph, unsigned flags)
{
    *phGraph = calloc(1, sizeof **phGraph);
    standin_graph_count++;
    return CUDA_SUCCESS;
}

HOOKED(cuGraphDestroy, (CUgraph hGraph), hGraph)
{
    free_graph(p->hGraph);
    return CUDA_SUCCESS;
}

/* It stays in the list, where it no longer names anything. */
HOOKED(cuGraphDestroyNode, (CUgraphNode hNode), hNode)
{
    *p->hNode = (struct CUgraphNode_st){.type = CU_GRAPH_NODE_TYPE_EMPTY};
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream hStream, CUstreamCaptureMode mode)
{
    return cuGraphCreate(&hStream->capture, 0);
}

HOOKED(cuStreamEndCapture, (CUstream hStream, CUgraph *phGraph), hStream, phGraph)
{
    *p->phGraph = p->hStream->capture;
    p->hStream->capture = NULL;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo_v3(CUstream hStream, CUstreamCaptureStatus *captureStatus_out,
                                   cuuint64_t *id_out, CUgraph *graph_out,
                                   const CUgraphNode **dependencies_out,
                                   const CUgraphEdgeData **edgeData_out,
                                   size_t *numDependencies_out)
{
    CUgraph graph = stream_of(hStream)->capture;
    bool has_node = graph && graph->count > 0;
    *dependencies_out = has_node ? &graph->nodes[graph->count - 1].source : NULL;
    *numDependencies_out = has_node;
    return cuStreamIsCapturing(hStream, captureStatus_out);
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus)
{
    *captureStatus = current_context() && stream_of(hStream)->capture
                         ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                         : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode_v2(CUgraphNode *phGraphNode, CUgraph hGraph,
                                 const CUgraphNode *dependencies, size_t numDependencies,
                                 const CUDA_KERNEL_NODE_PARAMS *nodeParams)
{
    *phGraphNode = add_node(hGraph, CU_GRAPH_NODE_TYPE_KERNEL, dependencies, numDependencies);
    (*phGraphNode)->run = run_of(nodeParams);
    return CUDA_SUCCESS;
}

CUresult cuGraphAddMemsetNode(CUgraphNode *phGraphNode, CUgraph hGraph,
                              const CUgraphNode *dependencies, size_t numDependencies,
                              const CUDA_MEMSET_NODE_PARAMS *memsetParams, CUcontext ctx)
{
    *phGraphNode = add_node(hGraph, CU_GRAPH_NODE_TYPE_MEMSET, dependencies, numDependencies);
    (*phGraphNode)->fill = *memsetParams;
    return CUDA_SUCCESS;
}

CUresult cuGraphAddChildGraphNode(CUgraphNode *phGraphNode, CUgraph hGraph,
                                  const CUgraphNode *dependencies, size_t numDependencies,
                                  CUgraph childGraph)
{
    *phGraphNode = add_node(hGraph, CU_GRAPH_NODE_TYPE_GRAPH, dependencies, numDependencies);
    (*phGraphNode)->inner = copy_graph(childGraph, false);
    return CUDA_SUCCESS;
}

/* For conditional nodes with one body, and the kinds that do nothing here. */
HOOKED(cuGraphAddNode_v2,
       (CUgraphNode * phGraphNode, CUgraph hGraph, const CUgraphNode *dependencies,
        const CUgraphEdgeData *dependencyData, size_t numDependencies,
        CUgraphNodeParams *nodeParams),
       phGraphNode, hGraph, dependencies, dependencyData, numDependencies, nodeParams)
{
    CUgraphNode node = *p->phGraphNode =
        add_node(p->hGraph, p->nodeParams->type, p->dependencies, p->numDependencies);
    if (node->type != CU_GRAPH_NODE_TYPE_CONDITIONAL)
        return CUDA_SUCCESS;
    p->nodeParams->conditional.phGraph_out = &node->inner;
    return cuGraphCreate(&node->inner, 0);
}

CUresult cuGraphAddDependencies_v2(CUgraph hGraph, const CUgraphNode *from, const CUgraphNode *to,
                                   const CUgraphEdgeData *edgeData, size_t numDependencies)
{
    (*to)->dependencies[(*to)->dependency_count++] = (size_t)(*from - hGraph->nodes);
    if (edgeData)
        (*to)->edge = *edgeData;
    return CUDA_SUCCESS;
}

/* Takes off the last edge of `to`. The driver then lists `from` as the newest sink. */
HOOKED(cuGraphRemoveDependencies_v2,
       (CUgraph hGraph, const CUgraphNode *from, const CUgraphNode *to,
        const CUgraphEdgeData *edgeData, size_t numDependencies),
       hGraph, from, to, edgeData, numDependencies)
{
    (*p->to)->dependency_count--;
    p->hGraph->lists_sinks_backwards = *p->from < *p->to;
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph hGraph, CUgraphNode *nodes, size_t *numNodes)
{
    *numNodes = hGraph->count;
    for (size_t i = 0; nodes && i < hGraph->count; i++) {
        nodes[i] = &hGraph->nodes[i];
        nodes[i]->siblings = hGraph->nodes;
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetDependencies_v2(CUgraphNode hNode, CUgraphNode *dependencies,
                                       CUgraphEdgeData *edgeData, size_t *numDependencies)
{
    *numDependencies = hNode->dependency_count;
    for (size_t i = 0; dependencies && i < hNode->dependency_count; i++) {
        dependencies[i] = &hNode->siblings[hNode->dependencies[i]];
        edgeData[i] = hNode->edge;
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode hNode, CUgraphNodeType *type)
{
    *type = hNode->type;
    return CUDA_SUCCESS;
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode hNode, CUgraph *phGraph)
{
    *phGraph = hNode->inner;
    return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetParams_v2(CUgraphNode hNode, CUDA_KERNEL_NODE_PARAMS *nodeParams)
{
    struct run *run = &hNode->run;
    size_t offset;
    size_t size;
    for (size_t i = 0; !cuFuncGetParamInfo(run->function, i, &offset, &size); i++)
        hNode->pointers[i] = run->arguments + offset;
    *nodeParams = (CUDA_KERNEL_NODE_PARAMS){
        run->function,        run->grid[0],      run->grid[1],
        run->grid[2],         run->block[0],     run->block[1],
        run->block[2],        run->shared_bytes, .kernelParams = hNode->pointers,
        .ctx = hNode->context};
    return CUDA_SUCCESS;
}

/* Only whether the node is device-updatable. */
CUresult cuGraphKernelNodeSetAttribute(CUgraphNode hNode, CUkernelNodeAttrID attr,
                                       const CUkernelNodeAttrValue *value)
{
    hNode->is_device_updatable = value->deviceUpdatableKernelNode.deviceUpdatable;
    return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode hNode, CUkernelNodeAttrID attr,
                                       CUkernelNodeAttrValue *value_out)
{
    *value_out = (CUkernelNodeAttrValue){0};
    if (attr == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE)
        value_out->deviceUpdatableKernelNode.deviceUpdatable = hNode->is_device_updatable;
    return CUDA_SUCCESS;
}

CUresult cuGraphMemsetNodeGetParams(CUgraphNode hNode, CUDA_MEMSET_NODE_PARAMS *nodeParams)
{
    *nodeParams = hNode->fill;
    return CUDA_SUCCESS;
}

HOOKED(cuGraphInstantiateWithFlags,
       (CUgraphExec * phGraphExec, CUgraph hGraph, unsigned long long flags), phGraphExec, hGraph,
       flags)
{
    *p->phGraphExec = malloc(sizeof **p->phGraphExec);
    (*p->phGraphExec)->graph = copy_graph(p->hGraph, true);
    return CUDA_SUCCESS;
}

HOOKED(cuGraphExecDestroy, (CUgraphExec hGraphExec), hGraphExec)
{
    free_graph(p->hGraphExec->graph);
    free(p->hGraphExec);
    return CUDA_SUCCESS;
}

HOOKED(cuGraphExecUpdate_v2,
       (CUgraphExec hGraphExec, CUgraph hGraph, CUgraphExecUpdateResultInfo *resultInfo),
       hGraphExec, hGraph, resultInfo)
{
    return update_graph(p->hGraphExec->graph, p->hGraph);
}

HOOKED(cuGraphExecKernelNodeSetParams_v2,
       (CUgraphExec hGraphExec, CUgraphNode hNode, const CUDA_KERNEL_NODE_PARAMS *nodeParams),
       hGraphExec, hNode, nodeParams)
{
    CUgraphNode node = copy_in(p->hGraphExec->graph, p->hNode);
    struct run run = run_of(p->nodeParams);
    if (!node || node->context != current_context())
        return CUDA_ERROR_INVALID_VALUE;
    if (run.function->original && standin_behaviour.twins_start != CUDA_SUCCESS)
        return standin_behaviour.twins_start;
    node->run = run;
    return CUDA_SUCCESS;
}

HOOKED(cuGraphExecMemsetNodeSetParams,
       (CUgraphExec hGraphExec, CUgraphNode hNode, const CUDA_MEMSET_NODE_PARAMS *memsetParams,
        CUcontext ctx),
       hGraphExec, hNode, memsetParams, ctx)
{
    copy_in(p->hGraphExec->graph, p->hNode)->fill = *p->memsetParams;
    return CUDA_SUCCESS;
}

HOOKED(cuGraphExecChildGraphNodeSetParams,
       (CUgraphExec hGraphExec, CUgraphNode hNode, CUgraph childGraph), hGraphExec, hNode,
       childGraph)
{
    return update_graph(copy_in(p->hGraphExec->graph, p->hNode)->inner, p->childGraph);
}

/* For child graphs only. */
HOOKED(cuGraphExecNodeSetParams,
       (CUgraphExec hGraphExec, CUgraphNode hNode, CUgraphNodeParams *nodeParams), hGraphExec,
       hNode, nodeParams)
{
    return update_graph(copy_in(p->hGraphExec->graph, p->hNode)->inner, p->nodeParams->graph.graph);
}

HOOKED(cuGraphNodeSetEnabled, (CUgraphExec hGraphExec, CUgraphNode hNode, unsigned isEnabled),
       hGraphExec, hNode, isEnabled)
{
    copy_in(p->hGraphExec->graph, p->hNode)->is_disabled = !p->isEnabled;
    return CUDA_SUCCESS;
}

HOOKED(cuGraphLaunch, (CUgraphExec hGraphExec, CUstream hStream), hGraphExec, hStream)
{
    return current_context() ? run_graph(p->hGraph->graph, p->hStream) : CUDA_ERROR_INVALID_CONTEXT;
}
