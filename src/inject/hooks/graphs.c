/* Calls that make or change an executable graph. They reach the driver as the program made them. */
#include "inject/hooks/hooks.h"

#include "inject/graph/executables.h"

#include <string.h>

/* Every form starts with the same two parameters. */
static void end_instantiate(const struct call *call)
{
    const cuGraphInstantiateWithFlags_params *p = call->parameters;
    const cuGraphInstantiateWithParams_params *with_params = call->parameters;
    uint64_t flags = 0;
    if (*call->result != CUDA_SUCCESS)
        return;
    if (call->id == CALL_ID(cuGraphInstantiateWithFlags))
        flags = p->flags;
    else if (call->id != CALL_ID(cuGraphInstantiate) && call->id != CALL_ID(cuGraphInstantiate_v2))
        flags = with_params->instantiateParams->flags;
    executable_add(*p->phGraphExec, p->hGraph, call->context,
                   flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH);
}

static void end_update(const struct call *call)
{
    const cuGraphExecUpdate_v2_params *p = call->parameters;
    struct executable *executable = *call->result ? NULL : executable_lock(p->hGraphExec);
    if (executable)
        executable_update(executable, NULL, p->hGraph, call->context);
    executable_unlock(executable);
}

/* What the call sets, as cuGraphExecNodeSetParams would be given it. */
static CUgraphNodeParams general_form(const struct call *call)
{
    CUgraphNodeParams general = {.type = CU_GRAPH_NODE_TYPE_KERNEL};
    const void *given = ((cuGraphExecNodeSetParams_params *)call->parameters)->nodeParams;
    switch (call->id) {
    case CALL_ID(cuGraphExecKernelNodeSetParams):
        memcpy(&general.kernel, given, sizeof(CUDA_KERNEL_NODE_PARAMS_v1));
        break;
    case CALL_ID(cuGraphExecKernelNodeSetParams_v2):
        memcpy(&general.kernel, given, sizeof(CUDA_KERNEL_NODE_PARAMS));
        break;
    case CALL_ID(cuGraphExecMemcpyNodeSetParams):
        general.type = CU_GRAPH_NODE_TYPE_MEMCPY;
        general.memcpy.copyParams = *(const CUDA_MEMCPY3D *)given;
        break;
    case CALL_ID(cuGraphExecMemsetNodeSetParams):
        general.type = CU_GRAPH_NODE_TYPE_MEMSET;
        general.memset.dst = ((const CUDA_MEMSET_NODE_PARAMS *)given)->dst;
        break;
    case CALL_ID(cuGraphExecChildGraphNodeSetParams):
        general.type = CU_GRAPH_NODE_TYPE_GRAPH;
        general.graph.graph = (CUgraph)given;
        break;
    default:
        general = *(const CUgraphNodeParams *)given;
    }
    return general;
}

static void set_node(const struct call *call, struct executable *executable,
                     struct graph_node *node)
{
    if (call->id == CALL_ID(cuGraphNodeSetEnabled)) {
        node->is_disabled = !((cuGraphNodeSetEnabled_params *)call->parameters)->isEnabled;
        return;
    }
    CUgraphNodeParams general = general_form(call);
    CUDA_KERNEL_NODE_PARAMS kernel;
    memcpy(&kernel, &general.kernel, sizeof kernel);
    if (general.type == CU_GRAPH_NODE_TYPE_KERNEL)
        executable_set_kernel(executable, node, &kernel);
    else if (general.type == CU_GRAPH_NODE_TYPE_GRAPH)
        executable_update(executable, node, general.graph.graph, call->context);
    else if (general.type == CU_GRAPH_NODE_TYPE_MEMCPY)
        node->written = copy_destination(&general.memcpy.copyParams);
    else if (general.type == CU_GRAPH_NODE_TYPE_MEMSET)
        node->written = general.memset.dst;
}

/* Each of these calls has the executable, the node, and then what it sets. */
static void end_set_node(const struct call *call)
{
    const cuGraphNodeSetEnabled_params *p = call->parameters;
    struct executable *executable = *call->result ? NULL : executable_lock(p->hGraphExec);
    struct graph_node *node =
        executable ? id_map_get(&executable->by_handle, (uintptr_t)p->hNode) : NULL;
    if (node)
        set_node(call, executable, node);
    executable_unlock(executable);
}

const struct hook graph_hooks[] = {
    {CALL_ID(cuGraphInstantiate), NULL, end_instantiate},
    {CALL_ID(cuGraphInstantiate_v2), NULL, end_instantiate},
    {CALL_ID(cuGraphInstantiateWithFlags), NULL, end_instantiate},
    BOTH_FORMS(cuGraphInstantiateWithParams, NULL, end_instantiate),
    {CALL_ID(cuGraphExecUpdate), NULL, end_update},
    {CALL_ID(cuGraphExecUpdate_v2), NULL, end_update},
    {CALL_ID(cuGraphExecNodeSetParams), NULL, end_set_node},
    {CALL_ID(cuGraphExecKernelNodeSetParams), NULL, end_set_node},
    {CALL_ID(cuGraphExecKernelNodeSetParams_v2), NULL, end_set_node},
    {CALL_ID(cuGraphExecMemcpyNodeSetParams), NULL, end_set_node},
    {CALL_ID(cuGraphExecMemsetNodeSetParams), NULL, end_set_node},
    {CALL_ID(cuGraphExecChildGraphNodeSetParams), NULL, end_set_node},
    {CALL_ID(cuGraphNodeSetEnabled), NULL, end_set_node},
    {0},
};
