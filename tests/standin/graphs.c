/* Graphs are lists of nodes that run in order. An executable graph is a copy of one. */
#include "standin.h"

struct CUgraphNode_st {
    CUgraphNodeType type;
    CUgraphNode source; /* in an executable graph: the handle that names it */
    bool is_disabled;
    struct run run;
    void *pointers[MAX_PARAMETERS];
    CUDA_MEMSET_NODE_PARAMS fill;
};

struct CUgraph_st {
    size_t count;
    struct CUgraphNode_st nodes[MAX_NODES];
};

struct CUgraphExec_st {
    struct CUgraph_st graph;
};

CUgraphNode graph_add_run(CUgraph graph, const struct run *run)
{
    CUgraphNode node = &graph->nodes[graph->count++];
    *node = (struct CUgraphNode_st){CU_GRAPH_NODE_TYPE_KERNEL, node, .run = *run};
    return node;
}

static struct run run_of(const CUDA_KERNEL_NODE_PARAMS *parameters)
{
    CUfunction handle = parameters->func ? parameters->func : (CUfunction)parameters->kern;
    struct run run = RUN_OF(handle, parameters);
    run_pack(&run, parameters->kernelParams, parameters->extra);
    return run;
}

static CUgraphNode copy_in(CUgraphExec executable, CUgraphNode handle)
{
    CUgraphNode node = executable->graph.nodes;
    while (node->source != handle)
        node++;
    return node;
}

CUresult cuGraphCreate(CUgraph *phGraph, unsigned flags)
{
    *phGraph = calloc(1, sizeof **phGraph);
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream hStream, CUstreamCaptureMode mode)
{
    return cuGraphCreate(&hStream->capture, 0);
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
    *phGraph = hStream->capture;
    hStream->capture = NULL;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus)
{
    *captureStatus = stream_of(hStream)->capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                 : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode_v2(CUgraphNode *phGraphNode, CUgraph hGraph,
                                 const CUgraphNode *dependencies, size_t numDependencies,
                                 const CUDA_KERNEL_NODE_PARAMS *nodeParams)
{
    struct run run = run_of(nodeParams);
    *phGraphNode = graph_add_run(hGraph, &run);
    return CUDA_SUCCESS;
}

CUresult cuGraphAddMemsetNode(CUgraphNode *phGraphNode, CUgraph hGraph,
                              const CUgraphNode *dependencies, size_t numDependencies,
                              const CUDA_MEMSET_NODE_PARAMS *memsetParams, CUcontext ctx)
{
    CUgraphNode node = *phGraphNode = &hGraph->nodes[hGraph->count++];
    *node = (struct CUgraphNode_st){CU_GRAPH_NODE_TYPE_MEMSET, node, .fill = *memsetParams};
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph hGraph, CUgraphNode *nodes, size_t *numNodes)
{
    *numNodes = hGraph->count;
    for (size_t i = 0; nodes && i < hGraph->count; i++)
        nodes[i] = &hGraph->nodes[i];
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode hNode, CUgraphNodeType *type)
{
    *type = hNode->type;
    return CUDA_SUCCESS;
}

/* The arguments stay the node's own, and change when the node does. */
CUresult cuGraphKernelNodeGetParams_v2(CUgraphNode hNode, CUDA_KERNEL_NODE_PARAMS *nodeParams)
{
    struct run *run = &hNode->run;
    size_t offset;
    size_t size;
    for (size_t i = 0; !cuFuncGetParamInfo(run->function, i, &offset, &size); i++)
        hNode->pointers[i] = run->arguments + offset;
    *nodeParams = (CUDA_KERNEL_NODE_PARAMS){
        run->function, run->grid[0],      run->grid[1],
        run->grid[2],  run->block[0],     run->block[1],
        run->block[2], run->shared_bytes, .kernelParams = hNode->pointers};
    return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeSetParams_v2(CUgraphNode hNode, const CUDA_KERNEL_NODE_PARAMS *nodeParams)
{
    hNode->run = run_of(nodeParams);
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
    (*p->phGraphExec)->graph = *p->hGraph;
    return CUDA_SUCCESS;
}

HOOKED(cuGraphExecDestroy, (CUgraphExec hGraphExec), hGraphExec)
{
    free(p->hGraphExec);
    return CUDA_SUCCESS;
}

HOOKED(cuGraphExecUpdate_v2,
       (CUgraphExec hGraphExec, CUgraph hGraph, CUgraphExecUpdateResultInfo *resultInfo),
       hGraphExec, hGraph, resultInfo)
{
    CUgraph own = &p->hGraphExec->graph;
    if (own->count != p->hGraph->count)
        return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    for (size_t i = 0; i < own->count; i++)
        own->nodes[i].run = p->hGraph->nodes[i].run;
    return CUDA_SUCCESS;
}

HOOKED(cuGraphExecKernelNodeSetParams_v2,
       (CUgraphExec hGraphExec, CUgraphNode hNode, const CUDA_KERNEL_NODE_PARAMS *nodeParams),
       hGraphExec, hNode, nodeParams)
{
    copy_in(p->hGraphExec, p->hNode)->run = run_of(p->nodeParams);
    return CUDA_SUCCESS;
}

HOOKED(cuGraphNodeSetEnabled, (CUgraphExec hGraphExec, CUgraphNode hNode, unsigned isEnabled),
       hGraphExec, hNode, isEnabled)
{
    copy_in(p->hGraphExec, p->hNode)->is_disabled = !p->isEnabled;
    return CUDA_SUCCESS;
}

HOOKED(cuGraphLaunch, (CUgraphExec hGraphExec, CUstream hStream), hGraphExec, hStream)
{
    CUgraph graph = &p->hGraph->graph;
    CUresult result = current_context() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
    for (CUgraphNode node = graph->nodes; !result && node < graph->nodes + graph->count; node++) {
        if (node->type == CU_GRAPH_NODE_TYPE_MEMSET)
            result = cuMemsetD8Async(node->fill.dst, (uint8_t)node->fill.value, 1, p->hStream);
        else if (!node->is_disabled)
            result = run_start(&node->run, p->hStream);
    }
    return result;
}
