/* A program may end at any moment after it has seen a kernel's results, with no exit handlers. So a
   call that may have waited for the GPU returns only once the launches that have ended are safe. */
#include "inject/hooks/hooks.h"

#include "inject/hooks/waiting_calls.h"
#include "inject/launch/context.h"
#include "inject/launch/profiles.h"
#include "inject/process/session.h"

static void end_wait(const struct call *call)
{
    if (*call->result == CUDA_ERROR_NOT_READY)
        return;
    if (config_profiles(session_config()))
        profiles_secure();
    /* A kernel's fault is for faults.c. */
    if (session_config()->modes && *call->result == CUDA_SUCCESS) {
        contexts_flush();
        outputs_secure();
    }
}

const struct hook wait_hooks[] = {
    WAITING_CALLS(end_wait),
    {CALL_ID(cuCtxDestroy_v2), NULL, end_wait},
    {CALL_ID(cuDevicePrimaryCtxRelease_v2), NULL, end_wait},
    {CALL_ID(cuDevicePrimaryCtxReset), NULL, end_wait},
    {CALL_ID(cuDevicePrimaryCtxReset_v2), NULL, end_wait},
    {0},
};
