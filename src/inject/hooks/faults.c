/* A kernel's fault shows as the result of some later driver call. Many programs abort as soon as
   they see it, so the launches are finished before that call returns. */
#include "inject/launch/faults.h"
#include "inject/hooks/hooks.h"
#include "inject/launch/context.h"

static void check_result(const struct call *call)
{
    struct stop stop = stop_from_result(*call->result);
    if (stop.kind != STOP_NONE) {
        context_settle(call->context, stop);
        outputs_wait();
    }
}

#define CHECKED(name)                                                                              \
    {                                                                                              \
        CALL_ID(name), NULL, check_result                                                          \
    }
#define CHECKED_WITH(name, suffix) CHECKED(name), CHECKED(name##suffix)

const struct hook fault_hooks[] = {
    CHECKED(cuCtxSynchronize),
    CHECKED(cuCtxSynchronize_v2),
    CHECKED(cuEventSynchronize),
    CHECKED(cuEventQuery),
    CHECKED(cuEventElapsedTime),
    CHECKED(cuEventElapsedTime_v2),
    CHECKED(cuEventCreate),
    CHECKED(cuStreamCreate),
    CHECKED(cuStreamDestroy_v2),
    CHECKED(cuMemAlloc_v2),
    CHECKED(cuMemFree_v2),
    CHECKED(cuMemHostAlloc),
    CHECKED(cuMemFreeHost),
    CHECKED(cuMemGetInfo_v2),
    CHECKED(cuModuleLoadData),
    CHECKED(cuModuleUnload),
    CHECKED_WITH(cuStreamSynchronize, _ptsz),
    CHECKED_WITH(cuStreamQuery, _ptsz),
    CHECKED_WITH(cuStreamWaitEvent, _ptsz),
    CHECKED_WITH(cuEventRecord, _ptsz),
    CHECKED_WITH(cuEventRecordWithFlags, _ptsz),
    CHECKED_WITH(cuMemAllocAsync, _ptsz),
    CHECKED_WITH(cuMemFreeAsync, _ptsz),
    CHECKED_WITH(cuMemcpyAsync, _ptsz),
    CHECKED_WITH(cuMemcpyDtoHAsync_v2, _ptsz),
    CHECKED_WITH(cuMemcpyHtoDAsync_v2, _ptsz),
    CHECKED_WITH(cuMemcpyDtoDAsync_v2, _ptsz),
    CHECKED_WITH(cuMemcpy2DAsync_v2, _ptsz),
    CHECKED_WITH(cuMemcpy3DAsync_v2, _ptsz),
    CHECKED_WITH(cuMemsetD8Async, _ptsz),
    CHECKED_WITH(cuMemsetD32Async, _ptsz),
    CHECKED_WITH(cuLaunchKernel, _ptsz),
    CHECKED_WITH(cuLaunchKernelEx, _ptsz),
    CHECKED_WITH(cuLaunchCooperativeKernel, _ptsz),
    CHECKED_WITH(cuGraphLaunch, _ptsz),
    CHECKED_WITH(cuMemcpy, _ptds),
    CHECKED_WITH(cuMemcpyDtoH_v2, _ptds),
    CHECKED_WITH(cuMemcpyHtoD_v2, _ptds),
    CHECKED_WITH(cuMemcpyDtoD_v2, _ptds),
    CHECKED_WITH(cuMemcpy2D_v2, _ptds),
    CHECKED_WITH(cuMemcpy2DUnaligned_v2, _ptds),
    CHECKED_WITH(cuMemcpy3D_v2, _ptds),
    CHECKED_WITH(cuMemsetD8_v2, _ptds),
    CHECKED_WITH(cuMemsetD32_v2, _ptds),
    {0},
};
