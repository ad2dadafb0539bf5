#include "inject/graph/kernel_node.h"

#include "base/util.h"
#include "inject/channel/routes.h"
#include "inject/kernel/twin.h"
#include "inject/launch/bounds.h"
#include "inject/launch/green_contexts.h"
#include "inject/process/session.h"

#include <string.h>

static void pop_context(void)
{
    CUcontext popped;
    driver.cuCtxPopCurrent_v2(&popped);
}

static void copy_arguments(struct kernel_node *node, const CUDA_KERNEL_NODE_PARAMS *parameters)
{
    struct buffer *copy = &node->arguments;
    struct error ignored;
    size_t offset = 0;
    size_t size = 0;
    for (size_t i = 0; !driver.cuFuncGetParamInfo(node->kernel->function, i, &offset, &size); i++) {
        size_t growth = offset + size - min_u64(copy->size, offset + size);
        char *room = buffer_reserve(copy, growth);
        if (!room)
            return;
        memset(room, 0, growth);
        copy->size += growth;
        if (parameters->kernelParams)
            memcpy(copy->data + offset, parameters->kernelParams[i], size);
    }
    if (!parameters->kernelParams &&
        !packed_arguments_copy(copy->data, copy->size, parameters->extra, &ignored))
        copy->failed = true;
}

bool kernel_node_read(struct kernel_node *node, const CUDA_KERNEL_NODE_PARAMS *parameters,
                      CUcontext current, struct error *err)
{
    const uint32_t grid[] = {parameters->gridDimX, parameters->gridDimY, parameters->gridDimZ};
    const uint32_t block[] = {parameters->blockDimX, parameters->blockDimY, parameters->blockDimZ};
    memcpy(node->given.grid, grid, sizeof grid);
    memcpy(node->given.block, block, sizeof block);
    node->given.shared_bytes = parameters->sharedMemBytes;
    node->owner = parameters->ctx ? parameters->ctx : current;
    CUcontext context = context_behind(node->owner);
    if (!DRIVER_CALL(err, cuCtxPushCurrent_v2, context))
        return false;

    CUfunction handle = parameters->func ? parameters->func : (CUfunction)parameters->kern;
    node->context = context_get(context);
    node->kernel = node->context ? context_kernel(node->context, handle) : NULL;
    if (node->kernel && config_rewrites(session_config()))
        copy_arguments(node, parameters);
    pop_context();
    return node->kernel ? true : fail(err, "the driver does not describe a node's kernel");
}

void kernel_node_clear(struct kernel_node *node)
{
    route_release(node->route);
    kernel_release(node->kernel);
    buffer_free(&node->arguments);
    *node = (struct kernel_node){0};
}

bool kernel_node_is_given(const struct kernel_node *node, uint64_t start, uint64_t size)
{
    for (size_t at = 0; at + sizeof start <= node->arguments.size; at += sizeof start) {
        uint64_t word;
        memcpy(&word, node->arguments.data + at, sizeof word);
        if (word - start < size)
            return true;
    }
    return false;
}

void kernel_node_prepare(const struct kernel_node *node)
{
    struct kernel *kernel = node->kernel;
    if (!kernel || !kernel->is_selected || kernel->is_prepared || kernel->is_unloaded ||
        driver.cuCtxPushCurrent_v2(node->context->handle) != CUDA_SUCCESS)
        return;
    context_prepare(node->context, kernel);
    pop_context();
}

/* The driver looks the function up in the current context, which must be the node's own. */
static bool set_function(const struct kernel_node *node, CUgraphExec executable, CUgraphNode handle,
                         CUfunction function, const struct twin_parameter *own, struct error *err)
{
    const struct launch_shape *given = &node->given;
    size_t size = node->arguments.size;
    void *packed[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, node->arguments.data,
                      CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    struct twin_arguments arguments;
    bool ok = launch_pack_arguments(&arguments, node->kernel->twin, NULL, packed, own, true, err);
    const CUDA_KERNEL_NODE_PARAMS parameters = {
        function,          given->grid[0],      given->grid[1],
        given->grid[2],    given->block[0],     given->block[1],
        given->block[2],   given->shared_bytes, .kernelParams = arguments.pointers,
        .ctx = node->owner};
    ok = ok && DRIVER_CALL(err, cuGraphExecKernelNodeSetParams_v2, executable, handle, &parameters);
    twin_arguments_free(&arguments);
    return ok;
}

static bool set_twin(struct kernel_node *node, CUgraphExec executable, CUgraphNode handle,
                     struct error *err)
{
    struct kernel *kernel = node->kernel;
    struct launch_shape shape = launch_real_shape(kernel, &node->given);
    if (!launch_prepare_twin(node->context, kernel, &shape, err) ||
        !twin_allow_shared(kernel->twin, shape.shared_bytes, err))
        return false;
    if (kernel->twin->code.cancels_blocks && twin_uses(kernel->twin, PARAMETER_CHANNEL))
        return fail(err,
                    "it may cancel its own blocks, so its graph's replays cannot be told apart");
    if (node->route == 0 && !launch_new_route(kernel, &node->route, err))
        return false;
    struct twin_parameter own = launch_parameter(node->context, kernel, &shape, node->route);
    return set_function(node, executable, handle, kernel->twin->function, &own, err);
}

bool kernel_node_swap_in(struct kernel_node *node, CUgraphExec executable, CUgraphNode handle,
                         struct error *err)
{
    if (node->runs_twin)
        return true;
    if (node->arguments.failed)
        return fail(err, "its node's arguments could not be copied");
    if (!DRIVER_CALL(err, cuCtxPushCurrent_v2, node->owner))
        return false;
    node->runs_twin = set_twin(node, executable, handle, err);
    pop_context();
    return node->runs_twin;
}

void kernel_node_swap_out(struct kernel_node *node, CUgraphExec executable, CUgraphNode handle)
{
    struct error ignored;
    if (!node->runs_twin || node->kernel->is_unloaded ||
        driver.cuCtxPushCurrent_v2(node->owner) != CUDA_SUCCESS)
        return;
    node->runs_twin = !set_function(node, executable, handle, node->kernel->function,
                                    &(struct twin_parameter){0}, &ignored);
    pop_context();
}
