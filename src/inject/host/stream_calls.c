#include "inject/host/stream_calls.h"

#include "base/array.h"

/* Between a call's start and its end. */
static _Thread_local struct {
    struct call call;
    bool is_launching;
    CUstream stream;
    struct host_work work;
    ARRAY(uint64_t) selected; /* the ids of launches */
    uint64_t began_after;
} current;

static void begin_launch(const struct call *call)
{
    current.call = *call;
    current.is_launching = true;
    current.work = (struct host_work){0};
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

static void send_launch(enum host_event_kind kind, uint64_t launch_id)
{
    struct host_event event = host_event_of(&current.call, kind, current.stream);
    event.launch_id = launch_id;
    host_event_send(&event);
}

static void send_work(const struct call *call, CUstream stream, struct host_work work)
{
    struct host_event event = host_event_of(call, HOST_SUBMIT, stream);
    event.work = work;
    host_event_send(&event);
}

static void submit(bool has_failed)
{
    struct host_work *work = &current.work;
    work->selected = current.selected.items;
    work->selected_count = current.selected.count;
    for (size_t i = 0; has_failed && i < work->selected_count; i++)
        send_launch(HOST_WITHDRAW, work->selected[i]);
    if (!has_failed && (work->selected_count > 0 || work->has_untraced))
        send_work(&current.call, current.stream, *work);
    array_free(&current.selected);
    work->has_untraced = false;
}

void host_add_launch(CUstream stream, uint64_t launch_id, bool is_selected)
{
    if (!current.is_launching)
        return;
    /* A launch on several devices has a stream for each. */
    if (stream != current.stream)
        submit(false);
    current.stream = stream;
    current.work.has_untraced |= !is_selected;
    if (is_selected) {
        send_launch(HOST_LAUNCH, launch_id);
        array_push(&current.selected, launch_id);
    }
}

void host_decline_launch(uint64_t launch_id)
{
    if (!current.is_launching)
        return;
    send_launch(HOST_WITHDRAW, launch_id);
    current.work.has_untraced = true;
}

void host_set_branches(bool has_branches)
{
    current.work.has_branches = has_branches;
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
    if (call_took_effect(call, stream))
        send_work(call, stream, (struct host_work){.has_untraced = true});
}

static void send_marker(const struct call *call, enum host_event_kind kind, CUstream stream,
                        CUevent marker)
{
    struct host_event event = host_event_of(call, kind, stream);
    event.marker = (uintptr_t)marker;
    if (call_took_effect(call, stream))
        host_event_send(&event);
}

static void end_record(const struct call *call)
{
    const cuEventRecord_params *p = call->parameters;
    send_marker(call, HOST_RECORD, p->hStream, p->hEvent);
}

static void end_await(const struct call *call)
{
    const cuStreamWaitEvent_params *p = call->parameters;
    send_marker(call, HOST_STREAM_WAIT, p->hStream, p->hEvent);
}

static void begin_sync(const struct call *call)
{
    (void)call;
    current.began_after = host_event_count();
}

static void end_sync(const struct call *call, struct host_event event)
{
    event.began_after = current.began_after;
    if (*call->result == CUDA_SUCCESS)
        host_event_send(&event);
}

static void end_sync_stream(const struct call *call)
{
    const cuStreamSynchronize_params *p = call->parameters;
    end_sync(call, host_event_of(call, HOST_SYNC_STREAM, p->hStream));
}

static void end_sync_marker(const struct call *call)
{
    struct host_event event = host_event_of(call, HOST_SYNC_MARKER, NULL);
    event.marker = (uintptr_t)((cuEventSynchronize_params *)call->parameters)->hEvent;
    end_sync(call, event);
}

static void end_sync_context(const struct call *call)
{
    const cuCtxSynchronize_v2_params *p = call->parameters;
    struct host_event event = host_event_of(call, HOST_SYNC_CONTEXT, NULL);
    if (call->id == CALL_ID(cuCtxSynchronize_v2) && p->ctx)
        event.context = (uintptr_t)p->ctx;
    end_sync(call, event);
}

static void begin_destroy(const struct call *call)
{
    const cuStreamDestroy_v2_params *p = call->parameters;
    struct host_event event = host_event_of(call, HOST_STREAM_END, p->hStream);
    host_event_send(&event);
}

static const struct hook stream_calls[] = {
    BOTH_FORMS(cuLaunchKernel, begin_launch, end_launch),
    BOTH_FORMS(cuLaunchKernelEx, begin_extended_launch, end_launch),
    BOTH_FORMS(cuLaunchCooperativeKernel, begin_launch, end_launch),
    BOTH_FORMS(cuGraphLaunch, begin_launch, end_launch),
    {CALL_ID(cuLaunchCooperativeKernelMultiDevice), begin_launch, end_launch},
    {CALL_ID(cuLaunch), begin_launch, end_launch},
    {CALL_ID(cuLaunchGrid), begin_launch, end_launch},
    {CALL_ID(cuLaunchGridAsync), begin_launch, end_launch},
    BOTH_FORMS(cuLaunchHostFunc, NULL, end_host_wait),
    BOTH_FORMS(cuStreamAddCallback, NULL, end_host_wait),
    BOTH_FORMS(cuStreamWaitValue32_v2, NULL, end_host_wait),
    BOTH_FORMS(cuStreamWaitValue64_v2, NULL, end_host_wait),
    BOTH_FORMS(cuStreamBatchMemOp_v2, NULL, end_host_wait),
    BOTH_FORMS(cuEventRecord, NULL, end_record),
    BOTH_FORMS(cuEventRecordWithFlags, NULL, end_record),
    BOTH_FORMS(cuStreamWaitEvent, NULL, end_await),
    BOTH_FORMS(cuStreamSynchronize, begin_sync, end_sync_stream),
    BOTH_FORMS(cuStreamQuery, begin_sync, end_sync_stream),
    {CALL_ID(cuCtxSynchronize), begin_sync, end_sync_context},
    {CALL_ID(cuCtxSynchronize_v2), begin_sync, end_sync_context},
    {CALL_ID(cuStreamDestroy_v2), begin_destroy, NULL},
    {0},
};

static const struct hook marker_syncs[] = {
    {CALL_ID(cuEventSynchronize), begin_sync, end_sync_marker},
    {CALL_ID(cuEventQuery), begin_sync, end_sync_marker},
    {0},
};

const struct host_source stream_sources[] = {
    {HOST_STREAM_EVENTS & ~BIT(HOST_CONTEXT_END), stream_calls}, /* that one is no call's */
    {BIT(HOST_SYNC_MARKER), marker_syncs},
    {0},
};
