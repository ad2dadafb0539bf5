/* The host events of memory: where it is allocated, mapped, shared and freed. */
#include "inject/host/events.h"
#include "inject/host/hidden_pools.h"
#include "inject/host/pytorch_pool.h"
#include "inject/process/callstack.h"
#include "inject/process/session.h"

#define PARAMETERS(name) ((const name##_params *)call->parameters)

static void send_event(struct host_event *event, struct host_memory memory)
{
    event->memory = memory;
    if (session_config()->host_events & HOST_BLOCK_EVENTS &&
        BIT(event->kind) & HOST_ALLOCATION_EVENTS) {
        pytorch_pool_follow();
        hidden_pools_look();
        event->origin = callstack_origin();
    }
    host_event_send(event);
}

static void send_memory(const struct call *call, enum host_event_kind kind,
                        struct host_memory memory)
{
    struct host_event event = host_event_of(call, kind, NULL);
    send_event(&event, memory);
}

static void send_async(const struct call *call, enum host_event_kind kind, CUstream stream,
                       struct host_memory memory)
{
    if (stream_is_capturing(call_stream(call, stream)))
        return;
    struct host_event event = host_event_of(call, kind, stream);
    event.is_async = true;
    send_event(&event, memory);
}

/* Every form starts with the same two parameters, although some give a host's pointer. */
static void end_allocate(const struct call *call)
{
    const cuMemAlloc_v2_params *p = call->parameters;
    if (*call->result == CUDA_SUCCESS)
        send_memory(call, HOST_ALLOCATE, (struct host_memory){*p->dptr, .size = p->bytesize});
}

static void end_allocate_pitched(const struct call *call)
{
    const cuMemAllocPitch_v2_params *p = call->parameters;
    if (*call->result == CUDA_SUCCESS)
        send_memory(call, HOST_ALLOCATE,
                    (struct host_memory){*p->dptr, .size = *p->pPitch * p->Height});
}

static void end_register(const struct call *call)
{
    const cuMemHostRegister_v2_params *p = call->parameters;
    if (*call->result == CUDA_SUCCESS)
        send_memory(call, HOST_ALLOCATE,
                    (struct host_memory){(uintptr_t)p->p, .size = p->bytesize});
}

static void end_allocate_async(const struct call *call)
{
    const cuMemAllocAsync_params *p = call->parameters;
    if (*call->result == CUDA_SUCCESS)
        send_async(call, HOST_ALLOCATE, p->hStream,
                   (struct host_memory){*p->dptr, .size = p->bytesize});
}

static void end_allocate_from_pool(const struct call *call)
{
    const cuMemAllocFromPoolAsync_params *p = call->parameters;
    if (*call->result == CUDA_SUCCESS)
        send_async(call, HOST_ALLOCATE, p->hStream,
                   (struct host_memory){*p->dptr, .size = p->bytesize});
}

static void end_map(const struct call *call)
{
    const cuMemMap_params *p = call->parameters;
    if (*call->result == CUDA_SUCCESS)
        send_memory(call, HOST_MAP, (struct host_memory){p->ptr, p->size, p->handle});
}

static void begin_free(const struct call *call)
{
    send_memory(call, HOST_FREE, (struct host_memory){.address = PARAMETERS(cuMemFree_v2)->dptr});
}

static void begin_free_async(const struct call *call)
{
    const cuMemFreeAsync_params *p = call->parameters;
    send_async(call, HOST_FREE, p->hStream, (struct host_memory){.address = p->dptr});
}

static void begin_unmap(const struct call *call)
{
    const cuMemUnmap_params *p = call->parameters;
    send_memory(call, HOST_FREE, (struct host_memory){p->ptr, .size = p->size});
}

static struct host_memory allocation_at(CUdeviceptr address)
{
    CUdeviceptr start = 0;
    size_t size = 0;
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                        CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    driver.cuPointerGetAttributes(2, attributes, (void *[]){&start, &size}, address);
    return (struct host_memory){start, .size = size};
}

/* Every form gives the address through its first parameter. */
static void end_import(const struct call *call)
{
    if (*call->result != CUDA_SUCCESS)
        return;
    struct host_memory memory = allocation_at(*PARAMETERS(cuIpcOpenMemHandle_v2)->pdptr);
    send_memory(call, HOST_ALLOCATE, memory);
    send_memory(call, HOST_SHARE, memory);
}

static struct host_memory shared_by(const struct call *call)
{
    switch (call->id) {
    case CALL_ID(cuIpcGetMemHandle):
    case CALL_ID(cuMemPoolExportPointer):
        return allocation_at(PARAMETERS(cuIpcGetMemHandle)->dptr);
    /* The next two are how memory is opened to a network card. */
    case CALL_ID(cuPointerSetAttribute):
        return allocation_at(PARAMETERS(cuPointerSetAttribute)->ptr);
    case CALL_ID(cuMemGetHandleForAddressRange):
        return (struct host_memory){PARAMETERS(cuMemGetHandleForAddressRange)->dptr,
                                    .size = PARAMETERS(cuMemGetHandleForAddressRange)->size};
    case CALL_ID(cuMulticastBindAddr):
        return (struct host_memory){PARAMETERS(cuMulticastBindAddr)->memptr,
                                    .size = PARAMETERS(cuMulticastBindAddr)->size};
    case CALL_ID(cuMulticastBindMem):
        return (struct host_memory){.handle = PARAMETERS(cuMulticastBindMem)->memHandle};
    case CALL_ID(cuMemExportToShareableHandle):
        return (struct host_memory){.handle = PARAMETERS(cuMemExportToShareableHandle)->handle};
    default: /* the rest give a new handle through their first parameter */
        return (struct host_memory){.handle = *PARAMETERS(cuMulticastCreate)->mcHandle};
    }
}

static void end_share(const struct call *call)
{
    if (*call->result == CUDA_SUCCESS)
        send_memory(call, HOST_SHARE, shared_by(call));
}

static void end_create(const struct call *call)
{
    if (*call->result == CUDA_SUCCESS)
        send_memory(call, HOST_CREATE,
                    (struct host_memory){.handle = *PARAMETERS(cuMemCreate)->handle});
}

static const struct hook allocations[] = {
    {CALL_ID(cuMemAlloc_v2), NULL, end_allocate},
    {CALL_ID(cuMemAllocManaged), NULL, end_allocate},
    {CALL_ID(cuMemAllocHost_v2), NULL, end_allocate},
    {CALL_ID(cuMemHostAlloc), NULL, end_allocate},
    {CALL_ID(cuMemAllocPitch_v2), NULL, end_allocate_pitched},
    {CALL_ID(cuMemHostRegister_v2), NULL, end_register},
    BOTH_FORMS(cuMemAllocAsync, NULL, end_allocate_async),
    BOTH_FORMS(cuMemAllocFromPoolAsync, NULL, end_allocate_from_pool),
    {0},
};

static const struct hook imports[] = {
    {CALL_ID(cuIpcOpenMemHandle), NULL, end_import},
    {CALL_ID(cuIpcOpenMemHandle_v2), NULL, end_import},
    {CALL_ID(cuMemPoolImportPointer), NULL, end_import},
    {CALL_ID(cuExternalMemoryGetMappedBuffer), NULL, end_import},
    {0},
};

static const struct hook maps_and_frees[] = {
    {CALL_ID(cuMemMap), NULL, end_map},
    {CALL_ID(cuMemUnmap), begin_unmap, NULL},
    {CALL_ID(cuMemFree_v2), begin_free, NULL},
    {CALL_ID(cuMemFreeHost), begin_free, NULL},
    {CALL_ID(cuMemHostUnregister), begin_free, NULL},
    {CALL_ID(cuIpcCloseMemHandle), begin_free, NULL},
    BOTH_FORMS(cuMemFreeAsync, begin_free_async, NULL),
    {0},
};

static const struct hook sharing[] = {
    {CALL_ID(cuIpcGetMemHandle), NULL, end_share},
    {CALL_ID(cuMemPoolExportPointer), NULL, end_share},
    {CALL_ID(cuPointerSetAttribute), NULL, end_share},
    {CALL_ID(cuMemGetHandleForAddressRange), NULL, end_share},
    {CALL_ID(cuMulticastBindAddr), NULL, end_share},
    {CALL_ID(cuMulticastBindMem), NULL, end_share},
    {CALL_ID(cuMemExportToShareableHandle), NULL, end_share},
    {CALL_ID(cuMemImportFromShareableHandle), NULL, end_share},
    {CALL_ID(cuMulticastCreate), NULL, end_share},
    {CALL_ID(cuMemCreate), NULL, end_create},
    {0},
};

const struct host_source memory_sources[] = {
    {BIT(HOST_ALLOCATE), allocations},
    {BIT(HOST_ALLOCATE) | BIT(HOST_SHARE), imports},
    {BIT(HOST_MAP) | BIT(HOST_FREE), maps_and_frees},
    {BIT(HOST_SHARE) | BIT(HOST_CREATE), sharing},
    {0},
};
