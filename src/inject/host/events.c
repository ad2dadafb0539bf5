#include "inject/host/events.h"

#include "inject/process/callstack.h"
#include "inject/process/manifest.h"
#include "inject/process/session.h"

static struct run_states states = {.lock = PTHREAD_MUTEX_INITIALIZER};
static void (*first_listener)(const struct host_event *event);
static _Atomic uint64_t event_count;
static _Atomic uint64_t launch_count;

void host_events_start(void (*listener)(const struct host_event *event))
{
    struct error err;
    first_listener = listener;
    if (!run_states_start(&states, session_config()->analyses, &err))
        log_unchecked("the program's calls are not analysed: %s", err.message);
}

struct run_states *host_run_states(void)
{
    return &states;
}

struct host_event host_event_of(const struct call *call, enum host_event_kind kind, CUstream stream)
{
    return (struct host_event){kind, .context = (uintptr_t)call->context,
                               .stream = (uintptr_t)call_stream(call, stream)};
}

void host_event_send(struct host_event *event)
{
    if (!(session_config()->host_events & BIT(event->kind)))
        return;
    event->number = ++event_count;
    event->next_launch = launch_count;
    if (first_listener)
        first_listener(event);
    run_states_add(&states, event);
}

void host_send_block(enum host_event_kind kind, const void *address, uint64_t size)
{
    if (!(states.host_events & BIT(kind)) || session_is_forked())
        return;
    struct host_event event = {kind,
                               .origin = kind == HOST_TAKE_BLOCK ? 0 : callstack_python_origin()};
    event.memory = (struct host_memory){(uintptr_t)address, .size = size};
    host_event_send(&event);
}

uint64_t host_event_count(void)
{
    return event_count;
}

struct moment host_now(void)
{
    return (struct moment){event_count, launch_count};
}

uint64_t host_number_launch(void)
{
    return launch_count++;
}

bool stream_is_capturing(CUstream stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return driver.cuStreamIsCapturing(stream, &status) || status != CU_STREAM_CAPTURE_STATUS_NONE;
}

bool call_took_effect(const struct call *call, CUstream stream)
{
    return *call->result == CUDA_SUCCESS && !stream_is_capturing(call_stream(call, stream));
}
