#include "inject/launch/eager_loading.h"

#include "base/threads.h"
#include "inject/channel/collector.h"
#include "inject/hang/captures.h"
#include "inject/process/session.h"

#include <stdlib.h>
#include <unistd.h>

#define PATIENCE MILLISECONDS(3000)

enum {
    MOST_PREPARED_BYTES = 8 << 20, /* a few seconds of rewriting */
    POLL_MICROSECONDS = 50,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct id_map libraries; /* a set of CUlibrary */
static _Atomic uint64_t libraries_added;

void eager_add_library(CUlibrary library)
{
    if (!config_rewrites(session_config()) || !driver_loads_eagerly())
        return;
    pthread_mutex_lock(&lock);
    id_map_put(&libraries, (uintptr_t)library, library);
    libraries_added++;
    pthread_mutex_unlock(&lock);
}

void eager_remove_library(CUlibrary library)
{
    pthread_mutex_lock(&lock);
    id_map_remove(&libraries, (uintptr_t)library);
    pthread_mutex_unlock(&lock);
}

static void prepare_library(struct context *context, CUlibrary library)
{
    CUmodule module = NULL;
    unsigned count = 0;
    if (driver.cuLibraryGetModule(&module, library) ||
        driver.cuModuleGetFunctionCount(&count, module) || count == 0)
        return;
    CUfunction *functions = calloc(count, sizeof(CUfunction));
    if (!functions || driver.cuModuleEnumerateFunctions(functions, count, module))
        count = 0;
    for (unsigned i = 0; i < count; i++) {
        struct kernel *kernel = context_kernel(context, functions[i]);
        if (kernel && kernel->is_selected)
            context_prepare(context, kernel);
        kernel_release(kernel);
    }
    free(functions);
}

void eager_prepare_all(struct context *context)
{
    if (context->libraries_seen == libraries_added)
        return;
    pthread_mutex_lock(&lock);
    bool is_small = modules_size(context->handle) <= MOST_PREPARED_BYTES;
    for (size_t i = 0; is_small && i < libraries.capacity; i++) {
        if (libraries.slots[i].value)
            prepare_library(context, libraries.slots[i].value);
    }
    context->libraries_seen = libraries_added;
    pthread_mutex_unlock(&lock);
}

/* An event that stands for all the work in the context. NULL if there can be none. */
static CUevent mark_context(CUcontext context)
{
    CUevent event = NULL;
    if (!driver.cuCtxRecordEvent || !captures_forbid())
        return NULL;
    if (!driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) &&
        driver.cuCtxRecordEvent(context, event)) {
        driver.cuEventDestroy_v2(event);
        event = NULL;
    }
    captures_allow();
    return event;
}

static bool is_busy(CUevent event)
{
    if (!captures_forbid())
        return false;
    CUresult result = driver.cuEventQuery(event);
    captures_allow();
    return result == CUDA_ERROR_NOT_READY;
}

bool eager_await_idle(struct context *context, struct kernel *kernel, bool may_wait)
{
    CUevent event = mark_context(context->handle);
    if (!event)
        return true;
    uint64_t patience = may_wait && !atomic_exchange(&kernel->has_waited, true) ? PATIENCE : 0;
    uint64_t deadline = monotonic_now() + patience;
    uint64_t warps_ended = collector_warps_ended(context->collector);
    bool is_stuck;
    while ((is_stuck = is_busy(event)) && monotonic_now() < deadline) {
        usleep(POLL_MICROSECONDS);
        uint64_t now_ended = collector_warps_ended(context->collector);
        if (now_ended != warps_ended)
            deadline = monotonic_now() + patience;
        warps_ended = now_ended;
    }
    driver.cuEventDestroy_v2(event);
    return !is_stuck;
}
