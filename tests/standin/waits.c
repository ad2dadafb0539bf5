/* The ways to wait, other than cuStreamSynchronize. Copies copy nothing, and every event stands for
   the context's default stream. */
#include "standin.h"

static CUresult wait_for(CUstream stream)
{
    if (standin_behaviour.wait_result)
        return standin_behaviour.wait_result;
    gpu_wait(stream_of(stream));
    return CUDA_SUCCESS;
}

/* For the program to set: one whose untraced work goes on. */
CUstream _Atomic standin_busy_stream;

/* For the program to set: the tracer's copies seem to be queued behind other work. */
atomic_uint standin_holds_up_copies;

HOOKED(cuStreamQuery, (CUstream hStream), hStream)
{
    if (standin_holds_up_copies && caller_is_tracer())
        return CUDA_ERROR_NOT_READY;
    if (p->hStream && p->hStream == standin_busy_stream)
        return CUDA_ERROR_NOT_READY;
    return wait_for(p->hStream);
}

HOOKED(cuEventSynchronize, (CUevent hEvent), hEvent)
{
    return wait_for(NULL);
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags)
{
    *phEvent = calloc(1, 1);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent hEvent)
{
    free(hEvent);
    return CUDA_SUCCESS;
}

CUresult cuCtxRecordEvent(CUcontext hCtx, CUevent hEvent)
{
    return CUDA_SUCCESS;
}

HOOKED(cuEventQuery, (CUevent hEvent), hEvent)
{
    if (standin_busy_stream && caller_is_tracer())
        return CUDA_ERROR_NOT_READY;
    return wait_for(NULL);
}

HOOKED(cuCtxSynchronize_v2, (CUcontext ctx), ctx)
{
    return wait_for(NULL);
}

HOOKED(cuMemcpy, (CUdeviceptr dst, CUdeviceptr src, size_t ByteCount), dst, src, ByteCount)
{
    return wait_for(NULL);
}

HOOKED(cuMemcpyDtoH_v2, (void *dstHost, CUdeviceptr srcDevice, size_t ByteCount), dstHost,
       srcDevice, ByteCount)
{
    return wait_for(NULL);
}

HOOKED(cuMemcpyAtoH_v2, (void *dstHost, CUarray srcArray, size_t srcOffset, size_t ByteCount),
       dstHost, srcArray, srcOffset, ByteCount)
{
    return wait_for(NULL);
}
