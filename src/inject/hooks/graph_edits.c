/* Calls on a program's own graphs that bear on executable ones: they end the life of handles, add
   bodies, or reorder the sinks. */
#include "inject/hooks/hooks.h"

#include "inject/graph/captured.h"
#include "inject/graph/executables.h"
#include "inject/graph/parts.h"

#include <stdlib.h>

/* Between a call's start and its end. */
static _Thread_local CUgraph held;

static void detach_graph(CUgraph graph);

/* NOLINTNEXTLINE(misc-no-recursion): graphs nest as deep as the driver let them. */
static void detach_inner_graphs(CUgraphNode node)
{
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    struct graph_list inner = {0};
    struct error ignored;
    driver.cuGraphNodeGetType(node, &type);
    graph_list_inner(node, type, &inner, NULL, &ignored);
    for (size_t i = 0; i < inner.count; i++)
        detach_graph(inner.items[i]);
    array_free(&inner);
    if (type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
        graph_forget_conditional(node);
}

/* NOLINTNEXTLINE(misc-no-recursion): see above. */
static void detach_graph(CUgraph graph)
{
    CUgraphNode *handles;
    size_t count;
    struct error ignored;
    executables_detach_graph(graph);
    bool ok = graph_list_nodes(graph, &handles, &count, &ignored);
    for (size_t i = 0; ok && i < count; i++) {
        captured_forget(handles[i]);
        detach_inner_graphs(handles[i]);
    }
    free(handles);
}

/* The driver is given an empty graph to destroy in the place of one that is kept. */
static void begin_destroy_graph(const struct call *call)
{
    cuGraphDestroy_params *p = call->parameters;
    CUgraph empty = NULL;
    held = p->hGraph;
    if (executables_keep_source(held) && driver.cuGraphCreate(&empty, 0) == CUDA_SUCCESS)
        p->hGraph = empty;
    else
        detach_graph(held);
}

static void end_destroy_graph(const struct call *call)
{
    ((cuGraphDestroy_params *)call->parameters)->hGraph = held;
}

/* By the call's end, another thread may have been given the same handle. */
static void begin_destroy_executable(const struct call *call)
{
    held = executable_remove(((cuGraphExecDestroy_params *)call->parameters)->hGraphExec);
}

static void end_destroy_executable(const struct call *call)
{
    (void)call;
    if (!held)
        return;
    detach_graph(held);
    driver.cuGraphDestroy(held);
}

static void begin_destroy_node(const struct call *call)
{
    CUgraphNode node = ((cuGraphDestroyNode_params *)call->parameters)->hNode;
    executables_doubt_sink_order();
    executables_detach_node(node, false);
    captured_forget(node);
    detach_inner_graphs(node);
}

/* A new child graph takes the old one's place. */
static void begin_set_node(const struct call *call)
{
    const cuGraphNodeSetParams_params *p = call->parameters;
    if (!p->nodeParams || p->nodeParams->type != CU_GRAPH_NODE_TYPE_GRAPH)
        return;
    executables_detach_node(p->hNode, true);
    detach_inner_graphs(p->hNode);
}

static void end_add_node(const struct call *call)
{
    const cuGraphAddNode_params *p = call->parameters;
    const CUgraphNodeParams *added =
        call->id == CALL_ID(cuGraphAddNode)
            ? p->nodeParams
            : ((cuGraphAddNode_v2_params *)call->parameters)->nodeParams;
    if (*call->result == CUDA_SUCCESS && added->type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
        graph_note_conditional(*p->phGraphNode, &added->conditional);
}

static void doubt_sink_order(const struct call *call)
{
    (void)call;
    executables_doubt_sink_order();
}

/* Whether `some` come in the order of their creation. */
static bool are_in_order(CUgraph graph, const CUgraphNode *some, size_t some_count)
{
    CUgraphNode *handles;
    size_t count;
    size_t found = 0;
    struct error ignored;
    bool ok = graph_list_nodes(graph, &handles, &count, &ignored);
    for (size_t i = 0; ok && i < count && found < some_count; i++)
        found += handles[i] == some[found];
    free(handles);
    return found == some_count;
}

/* A capture lists its sinks in the order in which their streams were joined. */
static void begin_end_capture(const struct call *call)
{
    CUstream stream = call_stream(call, ((cuStreamEndCapture_params *)call->parameters)->hStream);
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUgraph graph = NULL;
    const CUgraphNode *last = NULL;
    const CUgraphEdgeData *edges = NULL;
    size_t count = 0;
    if (!driver.cuStreamGetCaptureInfo_v3(stream, &status, NULL, &graph, &last, &edges, &count) &&
        status == CU_STREAM_CAPTURE_STATUS_ACTIVE && count > 1 && !are_in_order(graph, last, count))
        executables_doubt_sink_order();
}

const struct hook graph_edit_hooks[] = {
    {CALL_ID(cuGraphDestroy), begin_destroy_graph, end_destroy_graph},
    {CALL_ID(cuGraphExecDestroy), begin_destroy_executable, end_destroy_executable},
    {CALL_ID(cuGraphDestroyNode), begin_destroy_node, NULL},
    {CALL_ID(cuGraphNodeSetParams), begin_set_node, NULL},
    {CALL_ID(cuGraphAddNode), NULL, end_add_node},
    {CALL_ID(cuGraphAddNode_v2), NULL, end_add_node},
    {CALL_ID(cuGraphRemoveDependencies), doubt_sink_order, NULL},
    {CALL_ID(cuGraphRemoveDependencies_v2), doubt_sink_order, NULL},
    BOTH_FORMS(cuStreamUpdateCaptureDependencies, doubt_sink_order, NULL),
    BOTH_FORMS(cuStreamUpdateCaptureDependencies_v2, doubt_sink_order, NULL),
    BOTH_FORMS(cuStreamEndCapture, begin_end_capture, NULL),
    {0},
};
