/* A stand-in for the CUDA driver: enough of one to run the tracer without a GPU.
 *
 * It calls back as driver 580 was seen to. Kernels compute nothing: each launch is printed as a
 * line of JSON, and a twin's warps send events. It trusts its callers, which are all tests. */
#pragma once

#define CUDA_ENABLE_DEPRECATED
#include <cuda.h>
#include <cupti.h>

#include "rewrite/rewrite.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_CONTEXTS = 64,
    MAX_FUNCTIONS = 48,
    MAX_NODES = 8,
    MAX_PARAMETERS = 8,
    PARAMETER_BYTES = 128,
    VARIABLE_BYTES = 64,
    RESIDENT_WARPS = 64,
};

/* The program sets this before a launch. */
struct behaviour {
    uint32_t passes;       /* how often each warp goes through all the sites */
    int32_t parked_warp;   /* waits, after its first pass, until all the others have ended */
    int32_t stuck_warp;    /* waits there until this changes */
    uint32_t is_silent;    /* launches are not printed */
    uint32_t twins_load;   /* the result of loading one */
    uint32_t twins_start;  /* the result of launching one */
    uint32_t still_passes; /* so many at the end leave every value unchanged */
    uint32_t wait_result;  /* if not 0, a wait for a stream returns it at once */
    uint32_t first_value;  /* added to every value */
    uint32_t stray_offset; /* if not 0, accesses with bounds are so far from the first argument */
    uint32_t marked_wait;  /* the `wait` of a stuck warp's mark; it polls the first argument */
};

extern struct behaviour standin_behaviour;

struct run {
    CUfunction function;
    unsigned grid[3];
    unsigned block[3];
    unsigned shared_bytes;
    uint8_t arguments[PARAMETER_BYTES];
};

/* Every structure that describes a launch has these members. */
#define RUN_OF(handle, p)                                                                          \
    ((struct run){.function = (handle),                                                            \
                  .grid = {(p)->gridDimX, (p)->gridDimY, (p)->gridDimZ},                           \
                  .block = {(p)->blockDimX, (p)->blockDimY, (p)->blockDimZ},                       \
                  .shared_bytes = (p)->sharedMemBytes})

struct CUstream_st {
    pthread_t thread; /* runs the latest launch */
    bool is_busy;
    CUgraph capture;
};

struct CUctx_st {
    struct CUstream_st default_stream;
    uint32_t last_module_id; /* each context counts for itself */
};

/* The runtime passes a CUkernel where a CUfunction is asked for, so both start with this. */
enum handle_kind {
    HANDLE_FUNCTION = 1,
    HANDLE_KERNEL,
};

struct CUfunc_st {
    enum handle_kind kind;
    CUmodule module;
    const struct cubin_function *source;
    CUfunction original; /* if this is a twin */
    struct twin_code code;
    uint32_t chunk_size;
    bool samples;
    atomic_int attributes[CU_FUNC_ATTRIBUTE_MAX];
    CUfunc_cache cache_config;
    struct run legacy;
};

struct CUmod_st {
    CUcontext context; /* NULL once it is unloaded */
    uint32_t id;
    struct buffer image;
    struct cubin *cubin;
    struct CUfunc_st functions[MAX_FUNCTIONS];
    uint8_t variables[VARIABLE_BYTES];
    uint8_t constants[VARIABLE_BYTES];
};

/* contexts.c */
struct subscriber {
    CUpti_CallbackFunc callback;
    bool enabled[CUPTI_CB_DOMAIN_RESOURCE + 1][CUPTI_DRIVER_TRACE_CBID_SIZE];
};

extern struct subscriber standin_subscriber;
extern struct CUctx_st standin_contexts[MAX_CONTEXTS];

CUcontext current_context(void);
bool caller_is_tracer(void);
void report_resource(CUpti_CallbackId id, CUcontext context, void *descriptor);
CUresult call_hooked(CUpti_CallbackId id, const char *name, void *parameters,
                     CUresult (*body)(void *parameters));

/* Defines a call that has callbacks. Its body sees `p`, as the first callback has left it. */
#define HOOKED(name, signature, ...)                                                               \
    static CUresult name##_body(name##_params *p);                                                 \
    static CUresult name##_untyped(void *p)                                                        \
    {                                                                                              \
        return name##_body(p);                                                                     \
    }                                                                                              \
    CUresult name signature;                                                                       \
    CUresult name signature                                                                        \
    {                                                                                              \
        name##_params p = {__VA_ARGS__};                                                           \
        return call_hooked(CUPTI_DRIVER_TRACE_CBID_##name, #name, &p, name##_untyped);             \
    }                                                                                              \
    static CUresult name##_body(name##_params *p)

#define ONLY_HOOKED(...)                                                                           \
    HOOKED(__VA_ARGS__)                                                                            \
    {                                                                                              \
        return CUDA_SUCCESS;                                                                       \
    }

/* modules.c */
void modules_enter_context(CUcontext context);
void modules_leave_context(CUcontext context);
CUfunction function_of(CUfunction function_or_kernel);
uint8_t *variable_in(CUmodule module, const char *name);

/* launches.c */
CUstream stream_of(CUstream handle);
void run_pack(struct run *run, void **pointers, void **extra);
CUresult run_start(const struct run *run, CUstream stream);

/* graphs.c */
CUgraphNode graph_add_run(CUgraph graph, const struct run *run);

/* gpu.c */
void gpu_start(const struct run *run, CUstream stream);
void gpu_wait(CUstream stream);
