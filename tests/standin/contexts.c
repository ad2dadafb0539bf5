/* Start-up, callbacks, the device, contexts and memory. */
#include "standin.h"

#include <dlfcn.h>
#include <stdio.h>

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

static void report(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    callback_depth++;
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

/* Device memory is host memory, and does not start out zeroed. */
CUresult cuMemAlloc_v2(CUdeviceptr *dptr, size_t bytesize)
{
    *dptr = (uintptr_t)memset(malloc(bytesize), 0xcd, bytesize);
    standin_device_allocations++;
    return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr dptr)
{
    free((void *)dptr);
    standin_device_allocations--;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocHost_v2(void **pp, size_t bytesize)
{
    *pp = standin_pinning_result ? NULL : malloc(bytesize);
    return standin_pinning_result;
}

CUresult cuMemFreeHost(void *p)
{
    free(p);
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister_v2(void *p, size_t bytesize, unsigned Flags)
{
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *pdptr, void *p, unsigned Flags)
{
    *pdptr = (uintptr_t)p;
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream)
{
    memset((void *)dstDevice, uc, N);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount,
                              CUstream hStream)
{
    memcpy((void *)dstDevice, (const void *)srcDevice, ByteCount);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync_v2(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount,
                              CUstream hStream)
{
    return cuMemcpyDtoDAsync_v2((uintptr_t)dstHost, srcDevice, ByteCount, hStream);
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags)
{
    *phStream = calloc(1, sizeof **phStream);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream hStream)
{
    free(hStream);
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
