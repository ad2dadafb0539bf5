#include "self_test/kernels.h"

#include "base/buffer.h"
#include "base/util.h"
#include "driver/driver.h"
#include "sass/dialect.h"
#include "self_test/answers.h"

#include <stdio.h>
#include <stdlib.h>

/* The driver compiles these for whatever GPU it has. */
#include "ptx.inc"

struct source {
    const char *version; /* the oldest that has the target */
    const char *target;
    const char *text;
};

static const struct source sources[] = {
    [MODULE_PLAIN] = {"8.0", "75", plain_ptx},
    [MODULE_LINKED] = {"8.0", "75", linked_ptx},
    [MODULE_TILES] = {"8.0", "90", tiles_ptx},
};

/* Each of these runs on just one architecture. */
static const struct source async_sources[] = {
    {"8.0", "90a", wgmma_ptx},
    {"8.6", "100a", tcgen05_ptx},
    {"8.8", "103a", tcgen05_ptx},
};

struct input {
    uint32_t matrix[INPUT_ROWS * INPUT_COLUMNS];
    CUtensorMap map;
};

struct bench {
    bool has_clusters;
    CUmodule modules[MODULE_COUNT];
    CUdeviceptr answers;
    CUdeviceptr device_input;
    struct input input;
};

static bool load_module(struct bench *bench, enum test_module module, const struct source *source,
                        struct error *err)
{
    struct buffer ptx = {0};
    buffer_printf(&ptx, ".version %s\n.target sm_%s\n.address_size 64\n%s%s%s", source->version,
                  source->target, common_ptx, module == MODULE_ASYNC ? async_ptx : "",
                  source->text);
    CUmodule *loaded = &bench->modules[module];
    bool ok = module == MODULE_LINKED
                  ? driver_load_linked(loaded, buffer_string(&ptx), err)
                  : DRIVER_CALL(err, cuModuleLoadData, loaded, buffer_string(&ptx));
    buffer_free(&ptx);
    return ok;
}

static bool load_modules(struct bench *bench, unsigned sm, struct error *err)
{
    for (enum test_module module = 0; module < COUNT_OF(sources); module++) {
        if ((module != MODULE_TILES || bench->has_clusters) &&
            !load_module(bench, module, &sources[module], err))
            return false;
    }
    for (size_t i = 0; i < COUNT_OF(async_sources); i++) {
        if (strtoul(async_sources[i].target, NULL, 10) == sm)
            return load_module(bench, MODULE_ASYNC, &async_sources[i], err);
    }
    return true;
}

static bool describe_tensor(struct bench *bench, struct error *err)
{
    const cuuint64_t sizes[] = {INPUT_COLUMNS, INPUT_ROWS};
    const cuuint64_t row_bytes = INPUT_COLUMNS * sizeof(uint32_t);
    const cuuint32_t box[] = {TILE_COLUMNS, TILE_ROWS};
    const cuuint32_t element_strides[] = {1, 1};
    void *matrix;
    memcpy(&matrix, &bench->device_input, sizeof matrix);
    return DRIVER_CALL(err, cuTensorMapEncodeTiled, &bench->input.map,
                       CU_TENSOR_MAP_DATA_TYPE_UINT32, COUNT_OF(sizes), matrix, sizes, &row_bytes,
                       box, element_strides, CU_TENSOR_MAP_INTERLEAVE_NONE,
                       CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE,
                       CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

static bool set_up(struct bench *bench, int ordinal, struct error *err)
{
    CUcontext context = NULL;
    if (!driver_load(err) || !DRIVER_CALL(err, cuInit, 0) ||
        !DRIVER_CALL(err, cuDevicePrimaryCtxRetain, &context, ordinal) ||
        !DRIVER_CALL(err, cuCtxPushCurrent_v2, context) ||
        !DRIVER_CALL(err, cuMemAlloc_v2, &bench->answers, TEST_THREADS * sizeof(uint32_t)) ||
        !DRIVER_CALL(err, cuMemAlloc_v2, &bench->device_input, sizeof bench->input))
        return false;

    const struct sass_dialect *dialect = sass_dialect_find(driver_sm(ordinal));
    bench->has_clusters = dialect && dialect->has_clusters;
    for (uint32_t i = 0; i < COUNT_OF(bench->input.matrix); i++)
        bench->input.matrix[i] = i;
    return load_modules(bench, driver_sm(ordinal), err) &&
           (!bench->has_clusters || describe_tensor(bench, err));
}

static bool launch(struct bench *bench, enum test_kernel_id id, struct error *err)
{
    CUlaunchAttribute in_pairs = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                  .value.clusterDim = {2, 1, 1}};
    unsigned threads = id == KERNEL_ASYNC_MMAS ? WARPGROUP_THREADS : TEST_CTA_THREADS;
    CUlaunchConfig shape = {TEST_THREADS / threads, 1, 1, threads, 1, 1, .attrs = &in_pairs};
    shape.numAttrs = id == KERNEL_WAITS && bench->has_clusters;
    void *arguments[] = {&bench->answers, &bench->device_input};
    CUfunction function = NULL;
    return DRIVER_CALL(err, cuModuleGetFunction, &function, bench->modules[test_kernels[id].module],
                       test_kernels[id].name) &&
           DRIVER_CALL(err, cuMemsetD8Async, bench->answers, 0, TEST_THREADS * sizeof(uint32_t),
                       NULL) &&
           DRIVER_CALL(err, cuMemcpyHtoD_v2, bench->device_input, &bench->input,
                       sizeof bench->input) &&
           DRIVER_CALL(err, cuLaunchKernelEx, &shape, function, arguments, NULL);
}

static bool check_answers(const struct bench *bench, enum test_kernel_id id,
                          const uint32_t answers[TEST_THREADS], struct error *err)
{
    for (uint32_t thread = 0; thread < TEST_THREADS; thread++) {
        uint32_t wanted = stored_answer(id, thread, bench->answers + thread * sizeof *answers);
        if (answers[thread] != wanted)
            return fail(err, "thread %u computed 0x%x, not 0x%x", thread, answers[thread], wanted);
    }
    return true;
}

static enum kernels_outcome run_kernel(struct bench *bench, enum test_kernel_id id,
                                       struct error *err)
{
    uint32_t answers[TEST_THREADS];
    if (!launch(bench, id, err))
        return KERNELS_NOT_RUN;
    if (!DRIVER_CALL(err, cuStreamSynchronize, NULL))
        return KERNELS_WRONG;
    if (!driver_read(answers, bench->answers, sizeof answers)) {
        error_set(err, "its results cannot be read, as when device memory is full");
        return KERNELS_NOT_RUN;
    }
    return check_answers(bench, id, answers, err) ? KERNELS_RIGHT : KERNELS_WRONG;
}

static void report_delays(const struct bench *bench)
{
    uint32_t nanoseconds[TEST_THREADS] = {0};
    unsigned delayed = 0;
    driver_read(nanoseconds, bench->device_input, sizeof nanoseconds);
    for (size_t thread = 0; thread < TEST_THREADS; thread++)
        delayed += nanoseconds[thread] >= DELAY_SHORTEST_NS;
    printf(DELAYED_THREADS_LABEL "%u\n", delayed);
    fflush(stdout);
}

enum kernels_outcome test_kernels_run(int ordinal, struct error *err)
{
    struct bench bench = {0};
    if (!set_up(&bench, ordinal, err))
        return KERNELS_NOT_RUN;
    for (enum test_kernel_id id = 0; id < KERNEL_COUNT; id++) {
        if (!bench.modules[test_kernels[id].module])
            continue;
        enum kernels_outcome outcome = run_kernel(&bench, id, err);
        if (outcome != KERNELS_RIGHT) {
            error_prefix(err, "kernel %s", test_kernels[id].name);
            return outcome;
        }
        if (id == KERNEL_WAITS)
            report_delays(&bench);
        if (id == KERNEL_ASYNC_MMAS)
            puts(ASYNC_MMAS_LINE);
    }
    return KERNELS_RIGHT;
}
