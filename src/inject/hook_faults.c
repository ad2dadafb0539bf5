/* A kernel's fault shows as the result of some later driver call. Many programs abort as soon as
   they see it, so the launches are finished before that call returns. */
#include "inject/hooks.h"

#include "base/util.h"
#include "inject/context.h"

#define FAULT(result)                                                                              \
    {                                                                                              \
        CUDA_ERROR_##result, "a kernel faulted with CUDA_ERROR_" #result                           \
    }

static const struct {
    CUresult result;
    const char *reason;
} faults[] = {
    FAULT(ILLEGAL_ADDRESS),     FAULT(MISALIGNED_ADDRESS), FAULT(INVALID_ADDRESS_SPACE),
    FAULT(ILLEGAL_INSTRUCTION), FAULT(INVALID_PC),         FAULT(HARDWARE_STACK_ERROR),
    FAULT(LAUNCH_FAILED),       FAULT(LAUNCH_TIMEOUT),     FAULT(ASSERT),
};

static void check_result(const struct call *call)
{
    for (size_t i = 0; *call->result != CUDA_SUCCESS && i < COUNT_OF(faults); i++) {
        if (*call->result == faults[i].result) {
            context_settle(call->context, faults[i].reason);
            outputs_wait();
        }
    }
}

#define CHECKED(name)                                                                              \
    {                                                                                              \
        CALL_ID(name), NULL, check_result                                                          \
    }

const struct hook fault_hooks[] = {
    CHECKED(cuCtxSynchronize),
    CHECKED(cuCtxSynchronize_v2),
    CHECKED(cuStreamSynchronize),
    CHECKED(cuStreamSynchronize_ptsz),
    CHECKED(cuStreamQuery),
    CHECKED(cuStreamQuery_ptsz),
    CHECKED(cuEventSynchronize),
    CHECKED(cuEventQuery),
    CHECKED(cuEventRecord),
    CHECKED(cuEventRecord_ptsz),
    CHECKED(cuMemcpy),
    CHECKED(cuMemcpy_ptds),
    CHECKED(cuMemcpyAsync),
    CHECKED(cuMemcpyAsync_ptsz),
    CHECKED(cuMemcpyDtoH_v2),
    CHECKED(cuMemcpyDtoH_v2_ptds),
    CHECKED(cuMemcpyDtoHAsync_v2),
    CHECKED(cuMemcpyDtoHAsync_v2_ptsz),
    CHECKED(cuMemcpyHtoD_v2),
    CHECKED(cuMemcpyHtoD_v2_ptds),
    CHECKED(cuMemcpyHtoDAsync_v2),
    CHECKED(cuMemcpyHtoDAsync_v2_ptsz),
    CHECKED(cuMemAlloc_v2),
    CHECKED(cuMemFree_v2),
    CHECKED(cuLaunchKernel),
    CHECKED(cuLaunchKernel_ptsz),
    CHECKED(cuLaunchKernelEx),
    CHECKED(cuLaunchKernelEx_ptsz),
    CHECKED(cuGraphLaunch),
    CHECKED(cuGraphLaunch_ptsz),
    {0},
};
