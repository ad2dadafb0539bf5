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

HOOKED(cuStreamQuery, (CUstream hStream), hStream)
{
    if (p->hStream && p->hStream == standin_busy_stream)
        return CUDA_ERROR_NOT_READY;
    return wait_for(p->hStream);
}

HOOKED(cuEventSynchronize, (CUevent hEvent), hEvent)
{
    return wait_for(NULL);
}

HOOKED(cuEventQuery, (CUevent hEvent), hEvent)
{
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
