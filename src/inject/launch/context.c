#include "inject/launch/context.h"

#include "base/threads.h"
#include "inject/hang/checked_launch.h"
#include "inject/hang/stalls.h"
#include "inject/kernel/twin.h"
#include "inject/launch/admission.h"
#include "inject/launch/counter_memory.h"
#include "inject/launch/profiles.h"
#include "inject/process/log.h"
#include "inject/process/session.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* A module up to this size has all its twins loaded together; see prepare_siblings. */
    SMALL_MODULE_KERNELS = 32,
    SMALL_MODULE_BYTES = 512 << 10,
};

/* Guards the list, and each context's kernels and unused modules. Never held across a driver
   call. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct context *contexts;

/* Keeps a context from being freed while another thread waits on its collector. */
static pthread_mutex_t teardown_lock = PTHREAD_MUTEX_INITIALIZER;

static struct context *find(CUcontext handle)
{
    struct context *context = contexts;
    while (context && context->handle != handle)
        context = context->next;
    return context;
}

static struct device current_device(void)
{
    struct device device = {0};
    CUuuid uuid = {0};
    driver.cuCtxGetDevice(&device.ordinal);
    device.sm = driver_sm(device.ordinal);
    driver.cuDeviceGetUuid_v2(&uuid, device.ordinal);

    char *end = stpcpy(device.uuid, "GPU");
    for (size_t i = 0; i < sizeof uuid.bytes; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        end += sprintf(end, "%s%02x", starts_group ? "-" : "", (uint8_t)uuid.bytes[i]);
    }
    return device;
}

struct context *context_get(CUcontext handle)
{
    pthread_mutex_lock(&lock);
    struct context *context = find(handle);
    pthread_mutex_unlock(&lock);
    if (context || !handle)
        return context;

    struct device device = current_device();
    pthread_mutex_lock(&lock);
    context = find(handle);
    if (!context && (context = malloc(sizeof *context))) {
        *context =
            (struct context){handle, device, contexts, .build_lock = PTHREAD_MUTEX_INITIALIZER};
        contexts = context;
    }
    pthread_mutex_unlock(&lock);
    return context;
}

static struct kernel *look_up(struct context *context, CUfunction handle)
{
    pthread_mutex_lock(&lock);
    struct kernel *kernel = id_map_get(&context->kernels, (uintptr_t)handle);
    if (kernel)
        kernel_hold(kernel);
    pthread_mutex_unlock(&lock);
    return kernel;
}

/* Takes over `kernel`, and returns it or the one that another thread has put there first. */
static struct kernel *remember(struct context *context, CUfunction handle, struct kernel *kernel)
{
    if (!kernel)
        return NULL;
    pthread_mutex_lock(&lock);
    struct kernel *first = id_map_get(&context->kernels, (uintptr_t)handle);
    bool is_kept = !first && id_map_put(&context->kernels, (uintptr_t)handle, kernel);
    if (first || is_kept)
        first = kernel_hold(first ? first : kernel);
    pthread_mutex_unlock(&lock);
    if (!is_kept)
        kernel_release(kernel);
    return first;
}

static struct kernel *kernel_of_function(struct context *context, CUfunction function)
{
    struct kernel *kernel = look_up(context, function);
    if (kernel)
        return kernel;
    return remember(context, function, kernel_new(context->handle, &context->device, function));
}

struct kernel *context_kernel(struct context *context, CUfunction handle)
{
    struct kernel *kernel = handle ? kernel_of_function(context, handle) : NULL;
    CUfunction function = NULL;
    if (kernel || !handle || driver.cuKernelGetFunction(&function, (CUkernel)handle))
        return kernel;
    return remember(context, handle, kernel_of_function(context, function));
}

static void unload_unused_modules(struct context *context)
{
    pthread_mutex_lock(&lock);
    struct module_list modules = context->unused_modules;
    context->unused_modules = (struct module_list){0};
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; i < modules.count; i++)
        driver.cuModuleUnload(modules.items[i]);
    array_free(&modules);
}

static bool watch_marks(struct context *context, struct error *err)
{
    if (!config_marks_waits(session_config()))
        return true;
    context->watchdog->review = stalls_review;
    context->watchdog->marks = mark_reader_new(context->handle, context->memory.tickets, err);
    return context->watchdog->marks != NULL;
}

static bool open_channel(struct context *context, struct error *err)
{
    struct channel channel = {0};
    context->watchdog = watchdog_new();
    if (!context->watchdog)
        return fail_memory(err);
    if (channel_memory_create(&context->memory, context->device.ordinal, &channel, err) &&
        watch_marks(context, err))
        context->collector = collector_start(&channel, &context->watchdog->supervisor, err);
    if (context->collector)
        return true;
    channel_free(&channel);
    watchdog_free(context->watchdog);
    return false;
}

/* What the first twin needs. A failure stands for all the rest. */
static bool make_ready(struct context *context, struct error *err)
{
    if (context->failure)
        return fail(err, "%s", context->failure);
    if (context->is_ready)
        return true;
    context->is_ready = admit_device(&context->device, err) &&
                        (!session_config()->modes || open_channel(context, err));
    if (!context->is_ready)
        context->failure = strdup(err->message);
    return context->is_ready;
}

static struct twin *make_twin(struct context *context, const struct kernel *kernel,
                              struct error *err)
{
    struct original original = {kernel->image, kernel->source, kernel->module, kernel->device.sm,
                                kernel->is_light};
    struct twin *twin = twin_new(original, err);
    if (!twin)
        return NULL;
    collector_time_load(context->collector, kernel->info.unmangled_name);
    bool is_loaded = twin_load(twin, err);
    collector_time_load(context->collector, NULL);
    if (is_loaded)
        return twin;
    twin_free(twin);
    return NULL;
}

static void build(struct context *context, struct kernel *kernel)
{
    struct error err;
    uint64_t start = monotonic_now();
    if (make_ready(context, &err))
        kernel->twin = make_twin(context, kernel, &err);
    if (kernel->twin && twin_uses(kernel->twin, PARAMETER_COUNTERS) &&
        !(kernel->profile = profile_new(context->handle, kernel, &kernel->twin->code, &err))) {
        driver.cuModuleUnload(kernel->twin->module);
        twin_free(kernel->twin);
        kernel->twin = NULL;
    }
    if (kernel->twin)
        log_debug("%s: %u instructions, %u probes, ready in %.2f ms", kernel->info.mangled_name,
                  kernel->twin->code.instruction_count, kernel->twin->code.probe_count,
                  (double)(monotonic_now() - start) / 1e6);
    else
        kernel->decline_reason = strdup(err.message);
}

/* Both twins at once, since a load waits for running kernels. */
static void prepare(struct context *context, struct kernel *kernel)
{
    if (kernel->is_prepared)
        return;
    build(context, kernel);
    if (kernel->twin && kernel->deep) {
        build(context, kernel->deep);
        kernel->deep->is_prepared = true;
    }
    kernel->is_prepared = true;
}

/* Loading a module waits for every running kernel. The program paid that once for the whole
   module, so a kernel may well be waiting for a sibling that has yet to be launched. */
static void prepare_siblings(struct context *context, const struct kernel *kernel)
{
    struct stored_image *stored = &kernel->origin->cubin;
    struct error ignored;
    if (stored->size > SMALL_MODULE_BYTES)
        return;
    struct image *image = stored_image_open(stored, &ignored);
    size_t count = image ? cubin_function_count(image->cubin) : 0;
    for (size_t i = 0; count <= SMALL_MODULE_KERNELS && i < count; i++) {
        const struct cubin_function *source = cubin_function_at(image->cubin, i);
        CUfunction function = NULL;
        if (!source->is_kernel ||
            driver.cuModuleGetFunction(&function, kernel->module, source->name))
            continue;
        struct kernel *sibling = kernel_of_function(context, function);
        if (sibling && sibling->is_selected)
            prepare(context, sibling);
        kernel_release(sibling);
    }
    image_release(image);
}

bool context_prepare(struct context *context, struct kernel *kernel)
{
    if (kernel->is_prepared)
        return kernel->twin != NULL;

    /* Another thread may be capturing a graph, which would forbid these calls and be spoilt. */
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    pthread_mutex_lock(&context->build_lock);
    unload_unused_modules(context);
    prepare(context, kernel);
    if (kernel->twin)
        prepare_siblings(context, kernel);
    pthread_mutex_unlock(&context->build_lock);
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    return kernel->twin != NULL;
}

static void unload(struct kernel *kernel)
{
    if (!kernel)
        return;
    kernel->is_unloaded = true;
    attribute_forget_function(kernel->function);
    kernel_release(kernel);
}

/* The driver reuses handles. A kernel whose module is not known could be from any. */
void context_forget_module(CUcontext handle, const struct module *module)
{
    pthread_mutex_lock(&lock);
    struct context *context = find(handle);
    for (size_t i = 0; context && i < context->kernels.capacity;) {
        struct id_map_slot slot = context->kernels.slots[i];
        struct kernel *kernel = slot.value;
        if (!kernel || (kernel->origin && kernel->origin != module)) {
            i++;
            continue;
        }
        for (const struct kernel *each = kernel; each; each = each->deep) {
            if (each->is_prepared && each->twin && slot.key == (uintptr_t)each->function)
                array_push(&context->unused_modules, each->twin->module);
        }
        unload(id_map_remove(&context->kernels, slot.key));
    }
    pthread_mutex_unlock(&lock);
}

static struct context *unlink_context(CUcontext handle)
{
    pthread_mutex_lock(&lock);
    struct context **link = &contexts;
    while (*link && (*link)->handle != handle)
        link = &(*link)->next;
    struct context *context = *link;
    if (context)
        *link = context->next;
    pthread_mutex_unlock(&lock);
    return context;
}

static bool settle_launches(const struct context *context, struct stop stop)
{
    bool all_ended = collector_settle(context->collector, stop);
    checked_launches_secure();
    return all_ended;
}

void context_destroy(CUcontext handle)
{
    pthread_mutex_lock(&teardown_lock);
    struct context *context = unlink_context(handle);
    counter_memory_forget_context(handle);
    if (context) {
        /* If a kernel is still running, its channel has to stay and be drained. */
        if (context->collector &&
            settle_launches(context, (struct stop){STOP_PROCESS_EXIT, REASON_CONTEXT_DESTROYED})) {
            collector_free(context->collector);
            watchdog_free(context->watchdog);
            channel_memory_retire(&context->memory);
        }
        for (size_t i = 0; i < context->kernels.capacity; i++)
            unload(context->kernels.slots[i].value);
        id_map_free(&context->kernels);
        array_free(&context->unused_modules);
        free(context->failure);
        free(context);
    }
    pthread_mutex_unlock(&teardown_lock);
}

/* New contexts go to the front, so the rest of the list is fixed under the teardown lock. */
static struct context *first_context(void)
{
    pthread_mutex_lock(&lock);
    struct context *context = contexts;
    pthread_mutex_unlock(&lock);
    return context;
}

bool contexts_flush(void)
{
    bool all_ended = true;
    pthread_mutex_lock(&teardown_lock);
    for (struct context *context = first_context(); context; context = context->next) {
        if (context->collector)
            all_ended &= collector_flush(context->collector);
    }
    pthread_mutex_unlock(&teardown_lock);
    checked_launches_secure();
    return all_ended;
}

/* A NULL handle stands for them all. */
static void settle(CUcontext handle, struct stop stop)
{
    pthread_mutex_lock(&teardown_lock);
    for (struct context *context = first_context(); context; context = context->next) {
        if (context->collector && (!handle || context->handle == handle))
            settle_launches(context, stop);
    }
    pthread_mutex_unlock(&teardown_lock);
}

void context_settle(CUcontext handle, struct stop stop)
{
    if (handle)
        settle(handle, stop);
}

void contexts_settle(struct stop stop)
{
    settle(NULL, stop);
}
