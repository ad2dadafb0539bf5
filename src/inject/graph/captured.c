#include "inject/graph/captured.h"

#include "base/hash.h"
#include "base/id_map.h"
#include "inject/host/events.h"
#include "inject/process/callstack.h"
#include "inject/process/session.h"

#include <pthread.h>
#include <stdlib.h>

struct capture {
    uint64_t name_hash;
    struct captured facts;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct id_map captures; /* by node */

static uint64_t hash_name(const char *name)
{
    return fnv1a(FNV_BASIS, name, strlen(name));
}

/* The new node is all that the stream's next work depends on. Only the kernel's name is asked for,
   since learning more could load a module, which a capture forbids. */
void captured_note_launch(CUstream stream, CUfunction function)
{
    const struct config *config = session_config();
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUgraphNode *last = NULL;
    const CUgraphEdgeData *edges = NULL;
    size_t count = 0;
    struct trace_kernel kernel = {0};
    if (!config->modes ||
        driver.cuStreamGetCaptureInfo_v3(stream, &status, NULL, NULL, &last, &edges, &count) ||
        status != CU_STREAM_CAPTURE_STATUS_ACTIVE || count != 1)
        return;
    uintptr_t node = (uintptr_t)last[0];
    CUmodule module = NULL;
    bool is_function = driver.cuFuncGetModule(&module, function) == CUDA_SUCCESS;
    if (is_function ? driver.cuFuncGetName(&kernel.mangled_name, function)
                    : driver.cuKernelGetName(&kernel.mangled_name, (CUkernel)function))
        return;
    kernel.checksum = hash_name(kernel.mangled_name);
    struct trace_launch launch = {.kernel = &kernel};
    callstack_capture(&launch, true);

    pthread_mutex_lock(&lock);
    struct capture *capture = id_map_obtain(&captures, node, sizeof *capture);
    if (capture)
        *capture = (struct capture){kernel.checksum, {launch.source.origin, host_now()}};
    pthread_mutex_unlock(&lock);
}

struct captured captured_find(CUgraphNode node, const char *mangled_name)
{
    pthread_mutex_lock(&lock);
    const struct capture *capture = id_map_get(&captures, (uintptr_t)node);
    struct captured facts = capture && capture->name_hash == hash_name(mangled_name)
                                ? capture->facts
                                : (struct captured){0};
    pthread_mutex_unlock(&lock);
    return facts;
}

void captured_forget(CUgraphNode node)
{
    pthread_mutex_lock(&lock);
    free(id_map_remove(&captures, (uintptr_t)node));
    pthread_mutex_unlock(&lock);
}
