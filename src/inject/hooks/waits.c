/* A program may end at any moment after it has seen a kernel's results, with no exit handlers. So a
   call that may have waited for the GPU returns only once the launches that have ended are safe. */
#include "inject/hooks/hooks.h"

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

#define WAIT(name) {CALL_ID(name), NULL, end_wait},
#define BLOCKING_COPY(name) WAIT(name) WAIT(name##_ptds)
#define ON_STREAM(name) WAIT(name) WAIT(name##_ptsz)

/* An asynchronous copy to pageable memory blocks like any other. */
#define WAITS                                                                                      \
    WAIT(cuCtxSynchronize)                                                                         \
    WAIT(cuCtxSynchronize_v2)                                                                      \
    ON_STREAM(cuStreamSynchronize)                                                                 \
    ON_STREAM(cuStreamQuery)                                                                       \
    WAIT(cuEventSynchronize)                                                                       \
    WAIT(cuEventQuery)                                                                             \
    WAIT(cuEventElapsedTime)                                                                       \
    WAIT(cuEventElapsedTime_v2)                                                                    \
    BLOCKING_COPY(cuMemcpy)                                                                        \
    BLOCKING_COPY(cuMemcpyDtoH_v2)                                                                 \
    BLOCKING_COPY(cuMemcpyHtoD_v2)                                                                 \
    BLOCKING_COPY(cuMemcpyAtoH_v2)                                                                 \
    BLOCKING_COPY(cuMemcpyHtoA_v2)                                                                 \
    BLOCKING_COPY(cuMemcpy2D_v2)                                                                   \
    BLOCKING_COPY(cuMemcpy2DUnaligned_v2)                                                          \
    BLOCKING_COPY(cuMemcpy3D_v2)                                                                   \
    ON_STREAM(cuMemcpyAsync)                                                                       \
    ON_STREAM(cuMemcpyDtoHAsync_v2)                                                                \
    ON_STREAM(cuMemcpyAtoHAsync_v2)                                                                \
    ON_STREAM(cuMemcpy2DAsync_v2)                                                                  \
    ON_STREAM(cuMemcpy3DAsync_v2)                                                                  \
    WAIT(cuMemFree_v2)                                                                             \
    WAIT(cuMemFreeHost)                                                                            \
    WAIT(cuCtxDestroy_v2)                                                                          \
    WAIT(cuDevicePrimaryCtxRelease_v2)                                                             \
    WAIT(cuDevicePrimaryCtxReset)                                                                  \
    WAIT(cuDevicePrimaryCtxReset_v2)

const struct hook wait_hooks[] = {WAITS{0}};
