/* Calls that load code: which handle a cubin belongs to, and when to load a twin early. */
#include "inject/hooks/hooks.h"

#include "inject/launch/eager_loading.h"
#include "inject/launch/profiles.h"
#include "inject/process/session.h"

enum {
    /* Looking a function up loads it too. But some libraries look up all of a module's, so only
       this many of them get their twins then. */
    MOST_LOOKUPS = 64,
};

static void begin_load(const struct call *call)
{
    (void)call;
    modules_begin_call();
}

/* The handle is the first parameter's target in all of these. */
static void end_module_load(const struct call *call)
{
    if (*call->result == CUDA_SUCCESS)
        modules_end_call(ORIGIN_MODULE, *((cuModuleLoad_params *)call->parameters)->module);
}

static void end_library_load(const struct call *call)
{
    if (*call->result == CUDA_SUCCESS)
        modules_end_call(ORIGIN_LIBRARY, *((cuLibraryLoadData_params *)call->parameters)->library);
}

/* With lazy loading, the first use of a library in a context loads its module. */
#define LAZY_LOADS(X)                                                                              \
    X(cuLibraryGetModule, ORIGIN_LIBRARY, library)                                                 \
    X(cuLibraryGetGlobal, ORIGIN_LIBRARY, library)                                                 \
    X(cuLibraryGetManaged, ORIGIN_LIBRARY, library)                                                \
    X(cuKernelGetFunction, ORIGIN_KERNEL, kernel)                                                  \
    X(cuKernelGetAttribute, ORIGIN_KERNEL, kernel)                                                 \
    X(cuKernelSetAttribute, ORIGIN_KERNEL, kernel)                                                 \
    X(cuKernelSetCacheConfig, ORIGIN_KERNEL, kernel)                                               \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, ORIGIN_KERNEL, func)                   \
    X(cuOccupancyMaxActiveClusters, ORIGIN_KERNEL, func)

#define DEFINE_LAZY_LOAD(name, kind, member)                                                       \
    static void end_##name(const struct call *call)                                                \
    {                                                                                              \
        modules_end_call(kind, ((name##_params *)call->parameters)->member);                       \
    }
#define LIST_LAZY_LOAD(name, kind, member) {CALL_ID(name), begin_load, end_##name},

LAZY_LOADS(DEFINE_LAZY_LOAD)

const struct hook origin_hooks[] = {
    {CALL_ID(cuModuleLoad), begin_load, end_module_load},
    {CALL_ID(cuModuleLoadData), begin_load, end_module_load},
    {CALL_ID(cuModuleLoadDataEx), begin_load, end_module_load},
    {CALL_ID(cuModuleLoadFatBinary), begin_load, end_module_load},
    {CALL_ID(cuLibraryLoadData), begin_load, end_library_load},
    {CALL_ID(cuLibraryLoadFromFile), begin_load, end_library_load},
    LAZY_LOADS(LIST_LAZY_LOAD){0},
};

/* A program preloads a kernel so that its first launch will not wait for running ones. */
static void preload(const struct call *call, CUfunction handle, bool is_lookup)
{
    if (*call->result != CUDA_SUCCESS || !config_rewrites(session_config()))
        return;
    struct context *context = context_get(call->context);
    struct kernel *kernel = context ? context_kernel(context, handle) : NULL;
    if (kernel)
        kernel->is_preloaded = true;
    if (kernel && kernel->is_selected && !kernel->is_prepared &&
        !(is_lookup && kernel->origin->lookups++ >= MOST_LOOKUPS))
        context_prepare(context, kernel);
    kernel_release(kernel);
}

static void end_function_load(const struct call *call)
{
    preload(call, ((cuFuncLoad_params *)call->parameters)->function, false);
}

static void end_get_function(const struct call *call)
{
    /* Both forms start with where the function goes. */
    if (*call->result == CUDA_SUCCESS)
        preload(call, *((cuModuleGetFunction_params *)call->parameters)->hfunc, true);
}

/* This attribute is one that only cudaFuncGetAttributes asks for, the documented way to preload. */
static void end_function_query(const struct call *call)
{
    const cuFuncGetAttribute_params *query = call->parameters;
    if (query->attrib == CU_FUNC_ATTRIBUTE_PTX_VERSION)
        preload(call, query->hfunc, false);
}

static void end_kernel_query(const struct call *call)
{
    const cuKernelGetAttribute_params *query = call->parameters;
    if (query->attrib == CU_FUNC_ATTRIBUTE_PTX_VERSION)
        preload(call, (CUfunction)query->kernel, false);
}

static void end_add_library(const struct call *call)
{
    if (*call->result == CUDA_SUCCESS)
        eager_add_library(*((cuLibraryLoadData_params *)call->parameters)->library);
}

static void begin_remove_library(const struct call *call)
{
    eager_remove_library(((cuLibraryUnload_params *)call->parameters)->library);
}

/* A context takes its counters with it. */
static void begin_context_end(const struct call *call)
{
    (void)call;
    profiles_save(true);
}

const struct hook module_hooks[] = {
    {CALL_ID(cuCtxDestroy_v2), begin_context_end, NULL},
    {CALL_ID(cuDevicePrimaryCtxRelease_v2), begin_context_end, NULL},
    {CALL_ID(cuDevicePrimaryCtxReset), begin_context_end, NULL},
    {CALL_ID(cuDevicePrimaryCtxReset_v2), begin_context_end, NULL},
    {CALL_ID(cuModuleGetFunction), NULL, end_get_function},
    {CALL_ID(cuKernelGetFunction), NULL, end_get_function},
    {CALL_ID(cuLibraryLoadData), NULL, end_add_library},
    {CALL_ID(cuLibraryLoadFromFile), NULL, end_add_library},
    {CALL_ID(cuLibraryUnload), begin_remove_library, NULL},
    {CALL_ID(cuFuncLoad), NULL, end_function_load},
    {CALL_ID(cuFuncGetAttribute), NULL, end_function_query},
    {CALL_ID(cuKernelGetAttribute), NULL, end_kernel_query},
    {0},
};
