/* A kernel's fault shows as the result of some later driver call. Many programs abort as soon as
   they see it, so the launches are finished before that call returns. */
#include "inject/launch/faults.h"
#include "inject/hooks/hooks.h"
#include "inject/hooks/waiting_calls.h"
#include "inject/launch/context.h"

static void check_result(const struct call *call)
{
    struct stop stop = stop_from_result(*call->result);
    if (stop.kind != STOP_NONE) {
        context_settle(call->context, stop);
        outputs_wait();
    }
}

const struct hook fault_hooks[] = {
    WAITING_CALLS(check_result),
    {CALL_ID(cuEventCreate), NULL, check_result},
    {CALL_ID(cuStreamCreate), NULL, check_result},
    {CALL_ID(cuStreamDestroy_v2), NULL, check_result},
    {CALL_ID(cuMemAlloc_v2), NULL, check_result},
    {CALL_ID(cuMemHostAlloc), NULL, check_result},
    {CALL_ID(cuMemGetInfo_v2), NULL, check_result},
    {CALL_ID(cuModuleLoadData), NULL, check_result},
    {CALL_ID(cuModuleUnload), NULL, check_result},
    BOTH_FORMS(cuStreamWaitEvent, NULL, check_result),
    BOTH_FORMS(cuEventRecord, NULL, check_result),
    BOTH_FORMS(cuEventRecordWithFlags, NULL, check_result),
    BOTH_FORMS(cuMemAllocAsync, NULL, check_result),
    BOTH_FORMS(cuMemFreeAsync, NULL, check_result),
    BOTH_FORMS(cuMemcpyHtoDAsync_v2, NULL, check_result),
    BOTH_FORMS(cuMemcpyDtoDAsync_v2, NULL, check_result),
    BOTH_FORMS(cuMemsetD8Async, NULL, check_result),
    BOTH_FORMS(cuMemsetD32Async, NULL, check_result),
    BOTH_FORMS(cuLaunchKernel, NULL, check_result),
    BOTH_FORMS(cuLaunchKernelEx, NULL, check_result),
    BOTH_FORMS(cuLaunchCooperativeKernel, NULL, check_result),
    BOTH_FORMS(cuGraphLaunch, NULL, check_result),
    BOTH_PLAIN_FORMS(cuMemcpyDtoD_v2, NULL, check_result),
    BOTH_PLAIN_FORMS(cuMemsetD8_v2, NULL, check_result),
    BOTH_PLAIN_FORMS(cuMemsetD32_v2, NULL, check_result),
    {0},
};
