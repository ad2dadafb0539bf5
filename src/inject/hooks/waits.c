/* A program may end at any moment after it has seen a kernel's results, with no exit handlers. So a
   call that may have waited for the GPU returns only once the launches that have ended are safe. */
#include "inject/hooks/hooks.h"

#include "base/threads.h"
#include "inject/launch/context.h"
#include "inject/launch/profiles.h"
#include "inject/output/journal.h"
#include "inject/process/session.h"

/* Up to these bounds a wait also waits for the files, so that they are whole the moment that the
   process ends. Then the journal takes over, which is far quicker. */
#define MOST_TIME_FOR_FILES MILLISECONDS(2000)
enum {
    MOST_WAITS_FOR_FILES = 200,
};

static bool secure_launches(const struct call *call)
{
    if (config_profiles(session_config()))
        return profiles_secure();
    /* A failure that is a kernel's fault is for faults.c. */
    if (*call->result != CUDA_SUCCESS)
        return false;
    contexts_flush();
    return outputs_secure();
}

static void end_wait(const struct call *call)
{
    static _Atomic uint64_t count;
    static _Atomic uint64_t time_spent;
    uint64_t start = monotonic_now();
    if (*call->result == CUDA_ERROR_NOT_READY || !secure_launches(call))
        return;
    time_spent += monotonic_now() - start;
    count++;
    if (time_spent >= MOST_TIME_FOR_FILES || count >= MOST_WAITS_FOR_FILES)
        journal_carry_events();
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
