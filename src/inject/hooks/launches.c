/* Direct launches. The twin goes into the call's parameters, and the original back at its end. */
#include "inject/hooks/hooks.h"

#include "inject/channel/routes.h"
#include "inject/graph/captured.h"
#include "inject/kernel/twin.h"
#include "inject/launch/bounds.h"
#include "inject/launch/eager_loading.h"
#include "inject/launch/green_contexts.h"
#include "inject/launch/launch.h"

#include <string.h>

/* Where one launch call keeps what every launch has. */
struct request {
    CUfunction *function;
    void ***pointers; /* NULL for the old calls, which take no arguments */
    void ***extra;    /* NULL if the call has none */
    CUstream stream;
    struct launch_shape shape;
};

/* Between a call's start and its end. */
static _Thread_local struct {
    struct kernel *kernel; /* held; NULL if the call is not a launch of ours */
    struct launch launch;
    bool is_captured;
    bool is_swapped;
    uint32_t route;
    struct expectation expectation;
    struct request request;
    CUfunction function;
    void **pointers;
    void **extra;
    struct twin_arguments arguments;
} current;

static bool pack_arguments(const struct twin *twin, void **pointers, void **extra,
                           const struct twin_parameter *own, struct error *err)
{
    if (!twin_arguments_init(&current.arguments, twin, pointers, extra, own, err))
        return false;
    current.launch.lacks_bounds = !bounds_fill(&current.arguments, twin, NULL);
    return true;
}

/* The old calls keep a launch's set-up in the function, so the twin needs its own. */
static bool set_up_legacy_twin(const struct kernel *kernel, const struct legacy_setup *setup,
                               const struct twin_parameter *own, struct error *err)
{
    CUfunction twin = kernel->twin->function;
    const struct twin_arguments *arguments = &current.arguments;
    size_t size = setup->parameters.size;
    void *packed[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, setup->parameters.data,
                      CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    return pack_arguments(kernel->twin, NULL, packed, own, err) &&
           DRIVER_CALL(err, cuFuncSetBlockShape, twin, (int)setup->block[0], (int)setup->block[1],
                       (int)setup->block[2]) &&
           DRIVER_CALL(err, cuFuncSetSharedSize, twin, setup->shared_bytes) &&
           DRIVER_CALL(err, cuParamSetSize, twin, (unsigned)arguments->size) &&
           DRIVER_CALL(err, cuParamSetv, twin, 0, arguments->bytes, (unsigned)arguments->size);
}

static bool swap_in_twin(const struct call *call, const struct launch_shape *shape,
                         struct error *err)
{
    const struct request *request = &current.request;
    struct launch *launch = &current.launch;
    const struct legacy_setup *setup = &launch->kernel->legacy;
    struct kernel *kernel = launch->kernel;
    if (launch->depth.is_deep && launch_prepare_twin(launch->context, kernel, shape, err)) {
        launch_deepen(launch, shape);
        kernel = launch->kernel;
    }
    if (!launch_prepare_twin(launch->context, kernel, shape, err) ||
        !launch_new_route(kernel, &current.route, err))
        return false;

    struct twin_parameter own = launch_parameter(launch->context, kernel, shape, current.route);
    current.function = *request->function;
    launch_choose_blocks(launch, &own);
    current.pointers = request->pointers ? *request->pointers : NULL;
    current.extra = request->extra ? *request->extra : NULL;
    bool ready = request->pointers
                     ? pack_arguments(kernel->twin, current.pointers, current.extra, &own, err)
                     : set_up_legacy_twin(kernel, setup, &own, err);
    if (!ready || !twin_copy_constants(kernel->twin, call_stream(call, request->stream), err))
        return false;

    current.expectation = launch_expect(launch, current.route);
    *request->function = kernel->twin->function;
    if (request->pointers)
        *request->pointers = current.arguments.pointers;
    if (request->extra)
        *request->extra = NULL;
    return true;
}

static void begin(const struct call *call, struct request request)
{
    memset(&current, 0, sizeof current);
    struct context *context = context_get(call->context);
    current.request = request;
    current.is_captured = context && stream_is_capturing(call_stream(call, request.stream));
    if (!context || current.is_captured)
        return;
    eager_prepare_all(context);
    struct kernel *kernel = current.kernel = context_kernel(context, *request.function);
    if (!kernel)
        return;
    if (!request.pointers) {
        memcpy(request.shape.block, kernel->legacy.block, sizeof request.shape.block);
        request.shape.shared_bytes = kernel->legacy.shared_bytes;
    }

    struct error err;
    current.request.shape = request.shape;
    struct launch_shape shape = launch_real_shape(kernel, &request.shape);
    launch_begin(&current.launch, context, kernel, &shape, (uintptr_t)request.stream,
                 LAUNCH_DIRECT);
    if (current.launch.is_selected && !(current.is_swapped = swap_in_twin(call, &shape, &err)))
        launch_decline(&current.launch, err.message);
    /* A load waits for running kernels, which the program expects only of a first launch. */
    if (current.launch.has_selected_future && !kernel->is_prepared &&
        (!kernel->is_preloaded || eager_await_idle(context, kernel, false)))
        context_prepare(context, kernel);
}

static CUresult launch_original(const struct call *call)
{
    const struct request *request = &current.request;
    const uint32_t *grid = request->shape.grid;
    const uint32_t *block = request->shape.block;
    uint32_t shared = request->shape.shared_bytes;
    CUstream stream = call_stream(call, request->stream);
    if (!request->pointers)
        return driver.cuLaunchGridAsync(current.function, (int)grid[0], (int)grid[1], stream);
    if (!request->extra)
        return driver.cuLaunchCooperativeKernel(current.function, grid[0], grid[1], grid[2],
                                                block[0], block[1], block[2], shared, stream,
                                                current.pointers);
    if (call->id == CALL_ID(cuLaunchKernelEx) || call->id == CALL_ID(cuLaunchKernelEx_ptsz)) {
        CUlaunchConfig config = *((cuLaunchKernelEx_params *)call->parameters)->config;
        config.hStream = stream;
        return driver.cuLaunchKernelEx(&config, current.function, current.pointers, current.extra);
    }
    return driver.cuLaunchKernel(current.function, grid[0], grid[1], grid[2], block[0], block[1],
                                 block[2], shared, stream, current.pointers, current.extra);
}

/* The program gets the result that the original gives, whatever the twin's was. */
static void recover(const struct call *call)
{
    struct error err;
    driver_check(*call->result, "the launch of its twin", &err);
    launch_cancel(&current.expectation);
    *call->result = launch_original(call);
    if (*call->result == CUDA_SUCCESS)
        launch_decline(&current.launch, err.message);
}

static void end(const struct call *call)
{
    const struct request *request = &current.request;
    if (current.is_captured && *call->result == CUDA_SUCCESS)
        captured_note_launch(call_stream(call, request->stream), *request->function);
    if (!current.kernel)
        return;
    if (current.is_swapped) {
        *request->function = current.function;
        if (request->pointers)
            *request->pointers = current.pointers;
        if (request->extra)
            *request->extra = current.extra;
        if (*call->result != CUDA_SUCCESS)
            recover(call);
    }
    route_release(current.route);
    twin_arguments_free(&current.arguments);
    kernel_release(current.kernel);
}

#define SHAPE_OF(p)                                                                                \
    {                                                                                              \
        .grid = {(p)->gridDimX, (p)->gridDimY, (p)->gridDimZ},                                     \
        .block = {(p)->blockDimX, (p)->blockDimY, (p)->blockDimZ},                                 \
        .shared_bytes = (p)->sharedMemBytes                                                        \
    }

static void begin_plain(const struct call *call)
{
    cuLaunchKernel_params *p = call->parameters;
    begin(call, (struct request){&p->f, &p->kernelParams, &p->extra, p->hStream, SHAPE_OF(p)});
}

static void begin_cooperative(const struct call *call)
{
    cuLaunchCooperativeKernel_params *p = call->parameters;
    begin(call, (struct request){&p->f, &p->kernelParams, NULL, p->hStream, SHAPE_OF(p)});
}

static void begin_extended(const struct call *call)
{
    cuLaunchKernelEx_params *p = call->parameters;
    const CUlaunchConfig *config = p->config;
    current.kernel = NULL;
    current.is_captured = false;
    if (!config)
        return;
    struct request request = {&p->f, &p->kernelParams, &p->extra, config->hStream,
                              SHAPE_OF(config)};
    for (unsigned i = 0; config->attrs && i < config->numAttrs; i++) {
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            memcpy(request.shape.cluster, &config->attrs[i].value.clusterDim,
                   sizeof request.shape.cluster);
    }
    begin(call, request);
}

/* The parameters of cuLaunch and cuLaunchGrid are the first of cuLaunchGridAsync's. */
static void begin_legacy(const struct call *call)
{
    cuLaunchGridAsync_params *p = call->parameters;
    struct request request = {&p->f, .shape.grid = {1, 1, 1}};
    if (call->id != CALL_ID(cuLaunch)) {
        request.shape.grid[0] = (uint32_t)p->grid_width;
        request.shape.grid[1] = (uint32_t)p->grid_height;
    }
    if (call->id == CALL_ID(cuLaunchGridAsync))
        request.stream = p->hStream;
    begin(call, request);
}

static void decline_on_device(const CUDA_LAUNCH_PARAMS *p)
{
    CUcontext handle = NULL;
    if (driver.cuStreamGetCtx(p->hStream, &handle) || driver.cuCtxPushCurrent_v2(handle))
        return;
    struct context *context = context_get(context_behind(handle));
    struct kernel *kernel = context ? context_kernel(context, p->function) : NULL;
    if (kernel) {
        struct launch launch;
        struct launch_shape shape = launch_real_shape(kernel, &(struct launch_shape)SHAPE_OF(p));
        launch_begin(&launch, context, kernel, &shape, (uintptr_t)p->hStream, LAUNCH_DIRECT);
        if (launch.is_selected)
            launch_decline(&launch, "it is launched with cuLaunchCooperativeKernelMultiDevice");
    }
    kernel_release(kernel);
    driver.cuCtxPopCurrent_v2(&handle);
}

/* The driver wants the same kernel on every device, and each device's twin has other addresses. */
static void end_on_devices(const struct call *call)
{
    const cuLaunchCooperativeKernelMultiDevice_params *p = call->parameters;
    for (unsigned i = 0; *call->result == CUDA_SUCCESS && i < p->numDevices; i++)
        decline_on_device(&p->launchParamsList[i]);
}

const struct hook launch_hooks[] = {
    {CALL_ID(cuLaunchCooperativeKernelMultiDevice), NULL, end_on_devices},
    BOTH_FORMS(cuLaunchKernel, begin_plain, end),
    BOTH_FORMS(cuLaunchKernelEx, begin_extended, end),
    BOTH_FORMS(cuLaunchCooperativeKernel, begin_cooperative, end),
    {CALL_ID(cuLaunch), begin_legacy, end},
    {CALL_ID(cuLaunchGrid), begin_legacy, end},
    {CALL_ID(cuLaunchGridAsync), begin_legacy, end},
    {0},
};
