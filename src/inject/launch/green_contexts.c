#include "inject/launch/green_contexts.h"

#include "base/id_map.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct id_map primaries; /* CUcontext, by a green context's */

CUcontext context_behind(CUcontext handle)
{
    pthread_mutex_lock(&lock);
    CUcontext primary = id_map_get(&primaries, (uintptr_t)handle);
    pthread_mutex_unlock(&lock);
    return primary ? primary : handle;
}

/* A green context can be made current only once it has been converted. It keeps the primary one
   alive, so that is neither made nor ended here. */
static void end_create(const struct call *call)
{
    const cuGreenCtxCreate_params *p = call->parameters;
    CUcontext green = NULL;
    CUcontext primary = NULL;
    if (*call->result != CUDA_SUCCESS || driver.cuCtxFromGreenCtx(&green, *p->phCtx) ||
        driver.cuDevicePrimaryCtxRetain(&primary, p->dev))
        return;
    driver.cuDevicePrimaryCtxRelease_v2(p->dev);
    pthread_mutex_lock(&lock);
    id_map_put(&primaries, (uintptr_t)green, primary);
    pthread_mutex_unlock(&lock);
}

static void begin_destroy(const struct call *call)
{
    CUcontext green = NULL;
    driver.cuCtxFromGreenCtx(&green, ((cuGreenCtxDestroy_params *)call->parameters)->hCtx);
    pthread_mutex_lock(&lock);
    id_map_remove(&primaries, (uintptr_t)green);
    pthread_mutex_unlock(&lock);
}

const struct hook green_context_hooks[] = {
    {CALL_ID(cuGreenCtxCreate), NULL, end_create},
    {CALL_ID(cuGreenCtxDestroy), begin_destroy, NULL},
    {0},
};
