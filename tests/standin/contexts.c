/* Start-up, callbacks, the device, contexts and memory. */
#include "standin.h"

#include <dlfcn.h>
#include <stdio.h>

enum {
    DEVICE_PAGE_BYTES = 2 << 20,
};

struct subscriber standin_subscriber;
struct CUctx_st standin_contexts[MAX_CONTEXTS];

static atomic_bool is_taken[MAX_CONTEXTS];
static _Thread_local CUcontext context_stack[4];
static _Thread_local unsigned context_depth;
static _Thread_local unsigned callback_depth;

CUcontext current_context(void)
{
    return context_stack[context_depth];
}

bool caller_is_tracer(void)
{
    return callback_depth > 0;
}

/* For the program to read. */
atomic_uint standin_callback_count;

static void report(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    callback_depth++;
    standin_callback_count += standin_subscriber.enabled[domain][id];
    if (standin_subscriber.enabled[domain][id])
        standin_subscriber.callback(NULL, domain, id, data);
    callback_depth--;
}

void report_resource(CUpti_CallbackId id, CUcontext context, void *descriptor)
{
    CUpti_ResourceData data = {.context = context, .resourceDescriptor = descriptor};
    report(CUPTI_CB_DOMAIN_RESOURCE, id, &data);
}

CUresult call_hooked(CUpti_CallbackId id, const char *name, void *parameters,
                     CUresult (*body)(void *parameters))
{
    CUresult result = CUDA_SUCCESS;
    CUpti_CallbackData data = {.callbackSite = CUPTI_API_ENTER,
                               .functionName = name,
                               .functionParams = parameters,
                               .functionReturnValue = &result,
                               .context = current_context()};
    report(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
    result = body(parameters);
    data.callbackSite = CUPTI_API_EXIT;
    report(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
    return result;
}

CUresult cuInit(unsigned Flags)
{
    if (!getenv("CUDA_INJECTION64_PATH"))
        return CUDA_SUCCESS;
    int (*initialize)(void);
    void *tracer = dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW);
    *(void **)&initialize = tracer ? dlsym(tracer, "InitializeInjection") : NULL;
    return initialize && initialize() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuGetErrorName(CUresult error, const char **pStr)
{
    *pStr = error == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : NULL;
    return *pStr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* A GPU with one SM. STANDIN_MAJOR gives it another architecture. */
CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    const char *major = getenv("STANDIN_MAJOR");
    const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = major ? (int)strtol(major, NULL, 10) : 9,
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 1,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = RESIDENT_WARPS * WARP_LANES,
    };
    *pi = values[attrib];
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    snprintf(name, (size_t)len, "stand-in GPU");
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    *driverVersion = 13000;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev)
{
    memset(uuid, 0xab, sizeof *uuid);
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    *device = 0;
    return CUDA_SUCCESS;
}

/* Handles are reused, as the driver's are. */
CUresult cuCtxCreate_v4(CUcontext *pctx, CUctxCreateParams *ctxCreateParams, unsigned flags,
                        CUdevice dev)
{
    size_t i = 0;
    while (atomic_exchange(&is_taken[i], true))
        i++;
    *pctx = context_stack[context_depth] = &standin_contexts[i];
    modules_enter_context(*pctx);
    return CUDA_SUCCESS;
}

CUresult cuCtxDestroy_v2(CUcontext ctx)
{
    report_resource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, ctx, NULL);
    gpu_wait(&ctx->default_stream);
    context_stack[context_depth] = NULL;
    modules_leave_context(ctx);
    is_taken[ctx - standin_contexts] = false;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext ctx)
{
    context_stack[++context_depth] = ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *pctx)
{
    *pctx = context_stack[context_depth--];
    return CUDA_SUCCESS;
}

/* For the program to read, and to set. */
atomic_int standin_device_allocations;
CUresult standin_pinning_result;

/* Device memory is host memory, and does not start out zeroed. Whole pages are aligned. */
HOOKED(cuMemAlloc_v2, (CUdeviceptr * dptr, size_t bytesize), dptr, bytesize)
{
    void *memory = p->bytesize % DEVICE_PAGE_BYTES ? malloc(p->bytesize)
                                                   : aligned_alloc(DEVICE_PAGE_BYTES, p->bytesize);
    *p->dptr = (uintptr_t)memset(memory, 0xcd, p->bytesize);
    standin_device_allocations++;
    return CUDA_SUCCESS;
}

HOOKED(cuMemFree_v2, (CUdeviceptr dptr), dptr)
{
    free((void *)p->dptr);
    standin_device_allocations--;
    return CUDA_SUCCESS;
}

HOOKED(cuMemAllocHost_v2, (void **pp, size_t bytesize), pp, bytesize)
{
    *p->pp = standin_pinning_result ? NULL : malloc(p->bytesize);
    return standin_pinning_result;
}

HOOKED(cuMemFreeHost, (void *address), address)
{
    free(p->p);
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *pdptr, void *p, unsigned Flags)
{
    *pdptr = (uintptr_t)p;
    return CUDA_SUCCESS;
}

HOOKED(cuMemsetD8Async, (CUdeviceptr to, unsigned char value, size_t count, CUstream stream), to,
       value, count, stream)
{
    memset((void *)p->dstDevice, p->uc, p->N);
    return CUDA_SUCCESS;
}

HOOKED(cuMemcpyDtoDAsync_v2, (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream), to,
       from, size, stream)
{
    memcpy((void *)p->dstDevice, (const void *)p->srcDevice, p->ByteCount);
    return CUDA_SUCCESS;
}

/* For the program to read, and to set. */
atomic_uint standin_copies_to_host;
atomic_uint standin_bytes_to_host;

HOOKED(cuMemcpyDtoHAsync_v2, (void *to, CUdeviceptr from, size_t size, CUstream stream), to, from,
       size, stream)
{
    standin_copies_to_host++;
    standin_bytes_to_host += (unsigned)p->ByteCount;
    memcpy(p->dstHost, (const void *)p->srcDevice, p->ByteCount);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags)
{
    *phStream = calloc(1, sizeof **phStream);
    return CUDA_SUCCESS;
}

HOOKED(cuStreamDestroy_v2, (CUstream hStream), hStream)
{
    free(p->hStream);
    return CUDA_SUCCESS;
}

HOOKED(cuStreamSynchronize, (CUstream hStream), hStream)
{
    if (standin_behaviour.wait_result)
        return standin_behaviour.wait_result;
    gpu_wait(stream_of(p->hStream));
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    return CUDA_SUCCESS;
}
