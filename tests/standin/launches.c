/* Direct launches, and the line that is printed for every run of a kernel. */
#include "standin.h"

#include <stdio.h>

enum {
    MAX_BLOCK_THREADS = 1024,
    DEFAULT_SHARED_BYTES = 48 << 10,
};

struct behaviour standin_behaviour = {.passes = 1, .parked_warp = -1, .stuck_warp = -1};

static _Thread_local struct CUstream_st per_thread_stream;

CUstream stream_of(CUstream handle)
{
    if (handle == CU_STREAM_PER_THREAD)
        return &per_thread_stream;
    return handle ? handle : &current_context()->default_stream;
}

void run_pack(struct run *run, void **pointers, void **extra)
{
    size_t offset;
    size_t size;
    run->function = function_of(run->function);
    for (size_t i = 0; pointers && !cuFuncGetParamInfo(run->function, i, &offset, &size); i++)
        memcpy(run->arguments + offset, pointers[i], size);
    if (extra)
        memcpy(run->arguments, extra[1], *(const size_t *)extra[3]);
}

/* Whether the code refers to the variable by the address that it has in the original's module. */
static bool uses_original(CUfunction function, const char *variable)
{
    if (!function->original)
        return true;
    const uint8_t *address = variable_in(function->original->module, variable);
    const struct buffer *image = &function->module->image;
    return memmem(image->data, image->size, &address, sizeof address) != NULL;
}

static void print(const struct run *run, CUstream stream)
{
    CUfunction function = run->function;
    CUfunction original = function->original ? function->original : function;
    uint64_t arguments[2];
    int factor;
    memcpy(arguments, run->arguments, sizeof arguments);
    memcpy(&factor, variable_in(function->module, "factor"), sizeof factor);
    dprintf(1,
            "{\"name\":\"%s\",\"twin\":%d,\"instructions\":%u,\"arguments\":[%lu,%lu],"
            "\"grid\":[%u,%u,%u],\"block\":[%u,%u,%u],\"shared\":%u,\"factor\":%d,"
            "\"shares_total\":%d,\"per_thread_stream\":%d,\"cache\":%d}\n",
            function->source->name, function != original,
            original->source->code_size / INSTRUCTION_BYTES, arguments[0], arguments[1],
            run->grid[0], run->grid[1], run->grid[2], run->block[0], run->block[1], run->block[2],
            run->shared_bytes, factor, uses_original(function, "total"),
            stream == &per_thread_stream, function->cache_config);
}

CUresult run_start(const struct run *run, CUstream stream)
{
    CUfunction function = run->function;
    int allowed = function->attributes[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES];
    if (run->grid[0] == 0 || run->block[0] * run->block[1] * run->block[2] > MAX_BLOCK_THREADS ||
        (int)run->shared_bytes > (allowed ? allowed : DEFAULT_SHARED_BYTES))
        return CUDA_ERROR_INVALID_VALUE;
    if (function->original && standin_behaviour.twins_start != CUDA_SUCCESS)
        return standin_behaviour.twins_start;

    stream = stream_of(stream);
    if (stream->capture) {
        graph_add_run(stream->capture, run);
        return CUDA_SUCCESS;
    }
    if (!standin_behaviour.is_silent)
        print(run, stream);
    const struct cubin_geometry *fixed = &function->source->geometry;
    struct run real = *run;
    for (int axis = 0; fixed->grid_counts_clusters && axis < 3; axis++) {
        real.grid[axis] *= fixed->cluster[axis];
        real.block[axis] = fixed->block[axis];
    }
    if (function->original)
        gpu_start(&real, stream);
    return CUDA_SUCCESS;
}

static CUresult launch(struct run run, CUstream stream, void **pointers, void **extra)
{
    if (pointers && extra)
        return CUDA_ERROR_INVALID_VALUE;
    run_pack(&run, pointers, extra);
    return run_start(&run, stream);
}

#define LAUNCH_SIGNATURE                                                                           \
    CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ, unsigned blockDimX,     \
        unsigned blockDimY, unsigned blockDimZ, unsigned sharedMemBytes, CUstream hStream,         \
        void **kernelParams
#define LAUNCH_NAMES                                                                               \
    f, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes, hStream,     \
        kernelParams

HOOKED(cuLaunchKernel, (LAUNCH_SIGNATURE, void **extra), LAUNCH_NAMES, extra)
{
    return launch(RUN_OF(p->f, p), p->hStream, p->kernelParams, p->extra);
}

HOOKED(cuLaunchKernel_ptsz, (LAUNCH_SIGNATURE, void **extra), LAUNCH_NAMES, extra)
{
    CUstream stream = p->hStream ? p->hStream : CU_STREAM_PER_THREAD;
    return launch(RUN_OF(p->f, p), stream, p->kernelParams, p->extra);
}

HOOKED(cuLaunchCooperativeKernel, (LAUNCH_SIGNATURE), LAUNCH_NAMES)
{
    return launch(RUN_OF(p->f, p), p->hStream, p->kernelParams, NULL);
}

HOOKED(cuLaunchCooperativeKernelMultiDevice,
       (CUDA_LAUNCH_PARAMS * launchParamsList, unsigned numDevices, unsigned flags),
       launchParamsList, numDevices, flags)
{
    const CUDA_LAUNCH_PARAMS *only = p->launchParamsList;
    return launch(RUN_OF(only->function, only), only->hStream, only->kernelParams, NULL);
}

HOOKED(cuLaunchKernelEx,
       (const CUlaunchConfig *config, CUfunction f, void **kernelParams, void **extra), config, f,
       kernelParams, extra)
{
    return launch(RUN_OF(p->f, p->config), p->config->hStream, p->kernelParams, p->extra);
}

HOOKED(cuFuncSetBlockShape, (CUfunction hfunc, int x, int y, int z), hfunc, x, y, z)
{
    memcpy(p->hfunc->legacy.block, (int[]){p->x, p->y, p->z}, sizeof p->hfunc->legacy.block);
    return CUDA_SUCCESS;
}

HOOKED(cuFuncSetSharedSize, (CUfunction hfunc, unsigned bytes), hfunc, bytes)
{
    p->hfunc->legacy.shared_bytes = p->bytes;
    return CUDA_SUCCESS;
}

CUresult cuParamSetSize(CUfunction hfunc, unsigned numbytes)
{
    return numbytes == hfunc->source->parameter_size ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

HOOKED(cuParamSetv, (CUfunction hfunc, int offset, void *ptr, unsigned numbytes), hfunc, offset,
       ptr, numbytes)
{
    memcpy(p->hfunc->legacy.arguments + p->offset, p->ptr, p->numbytes);
    return CUDA_SUCCESS;
}

HOOKED(cuParamSeti, (CUfunction hfunc, int offset, unsigned value), hfunc, offset, value)
{
    memcpy(p->hfunc->legacy.arguments + p->offset, &p->value, sizeof p->value);
    return CUDA_SUCCESS;
}

HOOKED(cuLaunchGridAsync, (CUfunction f, int grid_width, int grid_height, CUstream hStream), f,
       grid_width, grid_height, hStream)
{
    struct run run = p->f->legacy;
    run.function = p->f;
    memcpy(run.grid, (int[]){p->grid_width, p->grid_height, 1}, sizeof run.grid);
    return run_start(&run, p->hStream);
}

HOOKED(cuLaunchGrid, (CUfunction f, int grid_width, int grid_height), f, grid_width, grid_height)
{
    return cuLaunchGridAsync_body(
        &(cuLaunchGridAsync_params){p->f, p->grid_width, p->grid_height, NULL});
}
