/* A program may end at any moment after it has seen a kernel's results, with no exit handlers. So a
   call that may have waited for the GPU returns only once the launches that have ended are safe. */
#include "inject/hooks/hooks.h"

#include "inject/hooks/waiting_calls.h"
#include "inject/launch/context.h"
#include "inject/launch/profiles.h"
#include "inject/output/journal.h"
#include "inject/process/session.h"

static void end_wait(const struct call *call)
{
    if (*call->result == CUDA_ERROR_NOT_READY)
        return;
    /* A kernel's fault is for faults.c. */
    bool has_events = session_config()->modes && *call->result == CUDA_SUCCESS;
    if (has_events)
        contexts_flush();
    if (config_profiles(session_config()))
        profiles_secure();
    journal_commit();
    if (has_events)
        outputs_secure();
}

const struct hook wait_hooks[] = {
    WAITING_CALLS(end_wait),
    {CALL_ID(cuCtxDestroy_v2), NULL, end_wait},
    {CALL_ID(cuDevicePrimaryCtxRelease_v2), NULL, end_wait},
    {CALL_ID(cuDevicePrimaryCtxReset), NULL, end_wait},
    {CALL_ID(cuDevicePrimaryCtxReset_v2), NULL, end_wait},
    {0},
};
