/* Executable graphs: keeps the list of each one's kernel nodes, and counts a launch for each node
   whenever it is replayed. CUDA lets only one thread at a time use a graph. */
#include "inject/hooks.h"

#include "inject/graph_nodes.h"
#include "inject/session.h"

#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct id_map executables; /* struct graph_nodes, by CUgraphExec */

/* Between a call's start and its end. */
static _Thread_local struct {
    struct graph_nodes swapped;
    struct graph_node node;
    CUgraphNodeParams own_parameters;
    const void *program_parameters;
    struct buffer expected; /* struct expectation */
} current;

static struct graph_nodes *nodes_of(CUgraphExec executable)
{
    pthread_mutex_lock(&lock);
    struct graph_nodes *list = id_map_get(&executables, (uintptr_t)executable);
    pthread_mutex_unlock(&lock);
    return list;
}

static struct graph_node *find_node(CUgraphExec executable, CUgraphNode handle)
{
    struct graph_nodes *list = nodes_of(executable);
    for (size_t i = 0; list && i < list->count; i++) {
        if (list->nodes[i].handle == handle)
            return &list->nodes[i];
    }
    return NULL;
}

static void forget(CUgraphExec executable)
{
    pthread_mutex_lock(&lock);
    struct graph_nodes *list = id_map_remove(&executables, (uintptr_t)executable);
    pthread_mutex_unlock(&lock);
    if (list)
        graph_nodes_free(list);
    free(list);
}

/* Every form starts with the same two parameters. */
static void begin_instantiate(const struct call *call)
{
    const cuGraphInstantiateWithFlags_params *p = call->parameters;
    const cuGraphInstantiateWithParams_params *with_params = call->parameters;
    uint64_t flags = 0;
    if (call->id == CALL_ID(cuGraphInstantiateWithFlags))
        flags = p->flags;
    else if (call->id != CALL_ID(cuGraphInstantiate) && call->id != CALL_ID(cuGraphInstantiate_v2))
        flags = with_params->instantiateParams ? with_params->instantiateParams->flags : 0;

    bool from_device = flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH;
    graph_nodes_swap_in(&current.swapped, p->hGraph, call->context,
                        from_device ? "its graph can be launched from the device" : NULL);
}

static void end_instantiate(const struct call *call)
{
    graph_nodes_swap_back(&current.swapped);
    struct graph_nodes *list = *call->result == CUDA_SUCCESS ? malloc(sizeof *list) : NULL;
    if (!list) {
        graph_nodes_free(&current.swapped);
        return;
    }
    CUgraphExec executable = *((cuGraphInstantiateWithFlags_params *)call->parameters)->phGraphExec;
    *list = current.swapped;
    forget(executable);
    pthread_mutex_lock(&lock);
    bool kept = id_map_put(&executables, (uintptr_t)executable, list);
    pthread_mutex_unlock(&lock);
    if (!kept) {
        graph_nodes_free(list);
        free(list);
    }
}

static void end_destroy(const struct call *call)
{
    if (*call->result == CUDA_SUCCESS)
        forget(((cuGraphExecDestroy_params *)call->parameters)->hGraphExec);
}

/* The program goes on naming the node by the handle that it was instantiated with. */
static void replace_node(struct graph_node *old, struct graph_node *update)
{
    update->handle = old->handle;
    update->top = old->top;
    update->is_disabled = old->is_disabled;
    graph_node_clear(old);
    *old = *update;
    *update = (struct graph_node){0};
}

/* An update needs the same topology, so the nodes pair up in order. `top` limits it to one child
   graph. */
static void finish_update(const struct call *call, CUgraphExec executable, CUgraphNode top)
{
    struct graph_nodes *updates = &current.swapped;
    struct graph_nodes *list = *call->result == CUDA_SUCCESS ? nodes_of(executable) : NULL;
    graph_nodes_swap_back(updates);
    for (size_t i = 0, used = 0; list && i < list->count && used < updates->count; i++) {
        if (!top || list->nodes[i].top == top)
            replace_node(&list->nodes[i], &updates->nodes[used++]);
    }
    graph_nodes_free(updates);
}

static void begin_update(const struct call *call)
{
    const cuGraphExecUpdate_v2_params *p = call->parameters;
    graph_nodes_swap_in(&current.swapped, p->hGraph, call->context, NULL);
}

static void end_update(const struct call *call)
{
    finish_update(call, ((cuGraphExecUpdate_v2_params *)call->parameters)->hGraphExec, NULL);
}

static void begin_set_child(const struct call *call)
{
    const cuGraphExecChildGraphNodeSetParams_params *p = call->parameters;
    graph_nodes_swap_in(&current.swapped, p->childGraph, call->context, NULL);
}

static void end_set_child(const struct call *call)
{
    const cuGraphExecChildGraphNodeSetParams_params *p = call->parameters;
    finish_update(call, p->hGraphExec, p->hNode);
}

/* The three calls that set a kernel node differ only in the structure that they point to. */
static void begin_set_kernel(const struct call *call)
{
    cuGraphExecKernelNodeSetParams_v2_params *p = call->parameters;
    CUgraphNodeParams *own = &current.own_parameters;
    CUDA_KERNEL_NODE_PARAMS *kernel = (CUDA_KERNEL_NODE_PARAMS *)&own->kernel;
    const struct graph_node *old = find_node(p->hGraphExec, p->hNode);
    current.program_parameters = old ? p->nodeParams : NULL;
    if (!current.program_parameters)
        return;

    *own = (CUgraphNodeParams){0};
    if (call->id == CALL_ID(cuGraphExecNodeSetParams)) {
        memcpy(own, p->nodeParams, sizeof *own);
        p->nodeParams = (const CUDA_KERNEL_NODE_PARAMS *)own;
    } else {
        bool is_first_version = call->id == CALL_ID(cuGraphExecKernelNodeSetParams);
        memcpy(kernel, p->nodeParams,
               is_first_version ? sizeof(CUDA_KERNEL_NODE_PARAMS_v1) : sizeof *kernel);
        p->nodeParams = kernel;
    }
    /* A node that was declined stays so, since the reason may lie in its graph. */
    current.node = (struct graph_node){.shape = old->shape};
    graph_node_translate(&current.node, old->context ? old->context : call->context, kernel,
                         old->decline_reason);
}

static void end_set_kernel(const struct call *call)
{
    cuGraphExecKernelNodeSetParams_v2_params *p = call->parameters;
    if (!current.program_parameters)
        return;
    p->nodeParams = current.program_parameters;
    twin_arguments_free(&current.node.arguments);
    if (*call->result == CUDA_SUCCESS)
        replace_node(find_node(p->hGraphExec, p->hNode), &current.node);
    graph_node_clear(&current.node);
}

static void end_set_enabled(const struct call *call)
{
    const cuGraphNodeSetEnabled_params *p = call->parameters;
    struct graph_node *node = find_node(p->hGraphExec, p->hNode);
    if (node && *call->result == CUDA_SUCCESS)
        node->is_disabled = !p->isEnabled;
}

static void launch_node(const struct call *call, struct graph_node *node, CUstream stream)
{
    struct context *context = context_get(node->context);
    struct launch launch;
    struct error err;
    /* The graph has outlived its context, and the driver will refuse it. */
    if (!context || (node->route != 0 && !context->collector && !node->kernel->profile))
        return;
    launch_begin(&launch, context, node->kernel, &node->shape, (uintptr_t)stream, true);
    if (node->route != 0) {
        if (!twin_copy_constants(node->kernel, call_stream(call, stream), &err))
            log_warning("%s may read stale constants: %s", node->kernel->facts.mangled_name,
                        err.message);
        struct expectation run = launch_expect(&launch, node->route);
        buffer_append(&current.expected, &run, sizeof run);
    } else if (launch.is_selected) {
        launch_decline(&launch, node->decline_reason ? node->decline_reason : "out of memory");
    }
    launch_end(&launch);
}

static void begin_launch(const struct call *call)
{
    const cuGraphLaunch_params *p = call->parameters;
    struct graph_nodes *list = nodes_of(p->hGraph);
    for (size_t i = 0; list && i < list->count; i++) {
        if (list->nodes[i].kernel && !list->nodes[i].is_disabled)
            launch_node(call, &list->nodes[i], p->hStream);
    }
}

static void end_launch(const struct call *call)
{
    const struct expectation *runs = (const struct expectation *)current.expected.data;
    for (size_t i = 0; *call->result != CUDA_SUCCESS && i < current.expected.size / sizeof *runs;
         i++)
        launch_cancel(&runs[i]);
    buffer_free(&current.expected);
}

const struct hook graph_hooks[] = {
    {CALL_ID(cuGraphInstantiate), begin_instantiate, end_instantiate},
    {CALL_ID(cuGraphInstantiate_v2), begin_instantiate, end_instantiate},
    {CALL_ID(cuGraphInstantiateWithFlags), begin_instantiate, end_instantiate},
    {CALL_ID(cuGraphInstantiateWithParams), begin_instantiate, end_instantiate},
    {CALL_ID(cuGraphInstantiateWithParams_ptsz), begin_instantiate, end_instantiate},
    {CALL_ID(cuGraphExecDestroy), NULL, end_destroy},
    {CALL_ID(cuGraphExecUpdate), begin_update, end_update},
    {CALL_ID(cuGraphExecUpdate_v2), begin_update, end_update},
    {CALL_ID(cuGraphExecChildGraphNodeSetParams), begin_set_child, end_set_child},
    {CALL_ID(cuGraphExecKernelNodeSetParams), begin_set_kernel, end_set_kernel},
    {CALL_ID(cuGraphExecKernelNodeSetParams_v2), begin_set_kernel, end_set_kernel},
    {CALL_ID(cuGraphExecNodeSetParams), begin_set_kernel, end_set_kernel},
    {CALL_ID(cuGraphNodeSetEnabled), NULL, end_set_enabled},
    {CALL_ID(cuGraphLaunch), begin_launch, end_launch},
    {CALL_ID(cuGraphLaunch_ptsz), begin_launch, end_launch},
    {0},
};
