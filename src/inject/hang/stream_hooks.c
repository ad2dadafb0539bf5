#include "inject/hang/stream_hooks.h"

#include "base/array.h"
#include "base/id_map.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t chains_lock = PTHREAD_MUTEX_INITIALIZER;
static struct id_map chains; /* the executable graphs whose nodes run one after another */

/* Between a call's start and its end. */
static _Thread_local struct {
    struct call call;
    bool is_launching;
    struct stream_name stream;
    struct submission work;
    ARRAY(uint64_t) traced; /* the ids of launches */
    uint64_t submission_count;
} current;

static struct stream_name name_in(const struct call *call, CUstream stream)
{
    return (struct stream_name){call->context, call_stream(call, stream)};
}

/* A call that has succeeded, and has not merely added a node to a graph. */
static bool took_effect(const struct call *call, CUstream stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return *call->result == CUDA_SUCCESS &&
           driver.cuStreamIsCapturing(call_stream(call, stream), &status) == CUDA_SUCCESS &&
           status == CU_STREAM_CAPTURE_STATUS_NONE;
}

static void begin_launch(const struct call *call)
{
    current.call = *call;
    current.is_launching = true;
    current.work = (struct submission){0};
}

static void begin_extended_launch(const struct call *call)
{
    const CUlaunchConfig *config = ((cuLaunchKernelEx_params *)call->parameters)->config;
    begin_launch(call);
    for (unsigned i = 0; config && config->attrs && i < config->numAttrs; i++) {
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
            current.work.is_programmatic =
                config->attrs[i].value.programmaticStreamSerializationAllowed;
    }
}

/* An edge that lets its nodes overlap carries data, and the driver will not list it without. */
static bool is_chain(CUgraph graph)
{
    size_t node_count = 0, edge_count = 0;
    if (driver.cuGraphGetNodes(graph, NULL, &node_count) ||
        driver.cuGraphGetEdges_v2(graph, NULL, NULL, NULL, &edge_count) || edge_count == 0 ||
        edge_count != node_count - 1)
        return false;
    CUgraphNode *ends = calloc(2 * edge_count, sizeof(CUgraphNode));
    bool is_plain =
        ends && !driver.cuGraphGetEdges_v2(graph, ends, ends + edge_count, NULL, &edge_count);
    struct id_map distinct[2] = {0};
    for (size_t i = 0; is_plain && i < 2 * edge_count; i++) {
        CUgraphNodeType type = CU_GRAPH_NODE_TYPE_GRAPH;
        driver.cuGraphNodeGetType(ends[i], &type);
        is_plain = type != CU_GRAPH_NODE_TYPE_GRAPH && type != CU_GRAPH_NODE_TYPE_CONDITIONAL;
        id_map_put(&distinct[i / edge_count], (uintptr_t)ends[i], ends[i]);
    }
    is_plain &= distinct[0].count == edge_count && distinct[1].count == edge_count;
    id_map_free(&distinct[0]);
    id_map_free(&distinct[1]);
    free(ends);
    return is_plain;
}

/* Every form starts with the same two parameters. */
static void end_instantiate(const struct call *call)
{
    const cuGraphInstantiateWithFlags_params *p = call->parameters;
    if (*call->result != CUDA_SUCCESS)
        return;
    bool is_in_order = is_chain(p->hGraph);
    pthread_mutex_lock(&chains_lock);
    if (is_in_order)
        id_map_put(&chains, (uintptr_t)*p->phGraphExec, *p->phGraphExec);
    else
        id_map_remove(&chains, (uintptr_t)*p->phGraphExec);
    pthread_mutex_unlock(&chains_lock);
}

static void begin_graph_launch(const struct call *call)
{
    const cuGraphLaunch_params *p = call->parameters;
    begin_launch(call);
    pthread_mutex_lock(&chains_lock);
    current.work.has_branches = !id_map_get(&chains, (uintptr_t)p->hGraph);
    pthread_mutex_unlock(&chains_lock);
}

static void submit(bool has_failed)
{
    struct submission *work = &current.work;
    work->traced = current.traced.items;
    work->traced_count = current.traced.count;
    for (size_t i = 0; has_failed && i < work->traced_count; i++)
        streams_end_launch(work->traced[i]);
    if (!has_failed && (work->traced_count > 0 || work->has_untraced))
        streams_submit(current.stream, work);
    array_free(&current.traced);
    work->has_untraced = false;
}

void stream_hooks_add_launch(CUstream stream, uint64_t launch_id, bool is_selected)
{
    if (!current.is_launching)
        return;
    struct stream_name name = name_in(&current.call, stream);
    /* A launch on several devices has a stream for each. */
    if (name.handle != current.stream.handle)
        submit(false);
    current.stream = name;
    current.work.has_untraced |= !is_selected;
    if (is_selected) {
        streams_expect_launch(name, launch_id);
        array_push(&current.traced, launch_id);
    }
}

void stream_hooks_decline_launch(uint64_t launch_id)
{
    if (!current.is_launching)
        return;
    streams_end_launch(launch_id);
    current.work.has_untraced = true;
}

static void end_launch(const struct call *call)
{
    submit(*call->result != CUDA_SUCCESS);
    current.is_launching = false;
}

/* What is queued behind such a call is the host's to release. The stream comes first in each. */
static void end_host_wait(const struct call *call)
{
    CUstream stream = ((cuLaunchHostFunc_params *)call->parameters)->hStream;
    if (took_effect(call, stream))
        streams_submit(name_in(call, stream), &(struct submission){.has_untraced = true});
}

static void end_write(const struct call *call, CUstream stream)
{
    if (took_effect(call, stream))
        streams_write(name_in(call, stream));
}

static void end_blocking_write(const struct call *call)
{
    end_write(call, NULL);
}

/* Copies and fills have the stream as their fourth parameter, after a size. */
static void end_async_write(const struct call *call)
{
    static_assert(offsetof(cuMemcpyHtoDAsync_v2_params, hStream) ==
                          offsetof(cuMemsetD8Async_params, hStream) &&
                      offsetof(cuMemcpyDtoDAsync_v2_params, hStream) ==
                          offsetof(cuMemsetD32Async_params, hStream) &&
                      offsetof(cuMemsetD8Async_params, hStream) ==
                          offsetof(cuMemsetD32Async_params, hStream),
                  "one form stands for all");
    end_write(call, ((cuMemcpyHtoDAsync_v2_params *)call->parameters)->hStream);
}

static void end_value_write(const struct call *call)
{
    end_write(call, ((cuStreamWriteValue32_v2_params *)call->parameters)->stream);
}

static void end_record(const struct call *call)
{
    const cuEventRecord_params *p = call->parameters;
    if (took_effect(call, p->hStream))
        streams_record_event(name_in(call, p->hStream), p->hEvent);
}

static void end_await(const struct call *call)
{
    const cuStreamWaitEvent_params *p = call->parameters;
    if (took_effect(call, p->hStream))
        streams_await_event(name_in(call, p->hStream), p->hEvent);
}

static void begin_synchronize(const struct call *call)
{
    (void)call;
    current.submission_count = streams_submission_count();
}

static void end_synchronize_stream(const struct call *call)
{
    const cuStreamSynchronize_params *p = call->parameters;
    if (*call->result == CUDA_SUCCESS)
        streams_drain(name_in(call, p->hStream), current.submission_count);
}

static void end_synchronize_context(const struct call *call)
{
    const cuCtxSynchronize_v2_params *p = call->parameters;
    CUcontext named = call->id == CALL_ID(cuCtxSynchronize_v2) ? p->ctx : NULL;
    if (*call->result == CUDA_SUCCESS)
        streams_drain_context(named ? named : call->context, current.submission_count);
}

static void begin_destroy(const struct call *call)
{
    streams_destroy(name_in(call, ((cuStreamDestroy_v2_params *)call->parameters)->hStream));
}

const struct hook stream_hooks[] = {
    BOTH_FORMS(cuLaunchKernel, begin_launch, end_launch),
    BOTH_FORMS(cuLaunchKernelEx, begin_extended_launch, end_launch),
    BOTH_FORMS(cuLaunchCooperativeKernel, begin_launch, end_launch),
    BOTH_FORMS(cuGraphLaunch, begin_graph_launch, end_launch),
    {CALL_ID(cuGraphInstantiate), NULL, end_instantiate},
    {CALL_ID(cuGraphInstantiate_v2), NULL, end_instantiate},
    {CALL_ID(cuGraphInstantiateWithFlags), NULL, end_instantiate},
    BOTH_FORMS(cuGraphInstantiateWithParams, NULL, end_instantiate),
    {CALL_ID(cuLaunchCooperativeKernelMultiDevice), begin_launch, end_launch},
    {CALL_ID(cuLaunch), begin_launch, end_launch},
    {CALL_ID(cuLaunchGrid), begin_launch, end_launch},
    {CALL_ID(cuLaunchGridAsync), begin_launch, end_launch},
    BOTH_FORMS(cuLaunchHostFunc, NULL, end_host_wait),
    BOTH_FORMS(cuStreamAddCallback, NULL, end_host_wait),
    BOTH_FORMS(cuStreamWaitValue32_v2, NULL, end_host_wait),
    BOTH_FORMS(cuStreamWaitValue64_v2, NULL, end_host_wait),
    BOTH_FORMS(cuStreamBatchMemOp_v2, NULL, end_host_wait),
    BOTH_FORMS(cuMemcpyHtoDAsync_v2, NULL, end_async_write),
    BOTH_FORMS(cuMemcpyDtoDAsync_v2, NULL, end_async_write),
    BOTH_FORMS(cuMemsetD8Async, NULL, end_async_write),
    BOTH_FORMS(cuMemsetD32Async, NULL, end_async_write),
    BOTH_FORMS(cuStreamWriteValue32_v2, NULL, end_value_write),
    BOTH_FORMS(cuStreamWriteValue64_v2, NULL, end_value_write),
    {CALL_ID(cuMemcpyHtoD_v2), NULL, end_blocking_write},
    {CALL_ID(cuMemcpyHtoD_v2_ptds), NULL, end_blocking_write},
    BOTH_FORMS(cuEventRecord, NULL, end_record),
    BOTH_FORMS(cuEventRecordWithFlags, NULL, end_record),
    BOTH_FORMS(cuStreamWaitEvent, NULL, end_await),
    BOTH_FORMS(cuStreamSynchronize, begin_synchronize, end_synchronize_stream),
    {CALL_ID(cuCtxSynchronize), begin_synchronize, end_synchronize_context},
    {CALL_ID(cuCtxSynchronize_v2), begin_synchronize, end_synchronize_context},
    {CALL_ID(cuStreamDestroy_v2), begin_destroy, NULL},
    {0},
};
