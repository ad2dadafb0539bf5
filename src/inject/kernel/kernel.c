#include "inject/kernel/kernel.h"

#include "base/demangle.h"
#include "base/hash.h"
#include "base/id_map.h"
#include "base/util.h"
#include "cubin/lines.h"
#include "inject/kernel/code_address.h"
#include "inject/kernel/listing.h"
#include "inject/kernel/twin.h"
#include "inject/process/log.h"
#include "inject/process/session.h"
#include "sass/decode.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    NAME_BYTES_IN_FILES = 150,
    SMALLEST_TRIMMED = 256 << 10,
};

static struct kernel_counts *counts_for(uint64_t checksum)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct id_map by_checksum;

    pthread_mutex_lock(&lock);
    struct kernel_counts *counts = id_map_obtain(&by_checksum, checksum, sizeof *counts);
    pthread_mutex_unlock(&lock);
    return counts;
}

static uint32_t attribute_of(CUfunction function, CUfunction_attribute attribute)
{
    int value = 0;
    driver.cuFuncGetAttribute(&value, attribute, function);
    return (uint32_t)value;
}

static void find_source(struct kernel *kernel, CUcontext context)
{
    const char *name = kernel->info.mangled_name;
    struct error err = {"CUPTI did not report its cubin"};
    kernel->info.checksum = fnv1a(FNV_BASIS, name, strlen(name));
    kernel->origin = modules_find(context, kernel->module, name, &err);
    kernel->image = kernel->origin ? stored_image_open(&kernel->origin->cubin, &err) : NULL;
    kernel->source = kernel->image ? cubin_find_function(kernel->image->cubin, name) : NULL;
    if (!kernel->source) {
        kernel->decline_reason = strdup(err.message);
        kernel->is_prepared = true;
        return;
    }
    kernel->geometry = kernel->source->geometry;
    kernel->info.sm_family = cubin_sm(kernel->image->cubin);
    kernel->info.checksum =
        fnv1a(kernel->info.checksum, kernel->source->code, kernel->source->code_size);
}

/* Lets go of what the kernel does not need of its module's cubin. Line tables stay whole. */
static void trim_image(struct kernel *kernel)
{
    struct image *whole = kernel->image;
    if (!kernel->is_selected || !kernel->source) {
        kernel->image = NULL;
        kernel->source = NULL;
        image_release(whole);
        return;
    }
    struct image *part = whole->size < SMALLEST_TRIMMED || cubin_has_lines(whole->cubin)
                             ? NULL
                             : image_carve(whole, kernel->source);
    /* A part that has most of the whole, such as its tables, would cost that for each kernel. */
    size_t kernel_count = cubin_function_count(whole->cubin);
    if (part && part->size - kernel->source->code_size < whole->size / min_u64(kernel_count, 8)) {
        kernel->image = image_hold(part);
        kernel->source = cubin_find_function(part->cubin, kernel->info.mangled_name);
        image_release(whole);
    }
    image_release(part);
}

/* Answers yes when in doubt, as for a kernel that may call separately compiled code. */
static bool may_read_clock(const struct kernel *kernel)
{
    const struct sass_arch *arch = sass_arch_find(kernel->info.sm_family);
    if (!kernel->source || !arch)
        return true;
    for (size_t i = 0; i < cubin_function_count(kernel->image->cubin); i++) {
        if (!cubin_function_at(kernel->image->cubin, i)->is_kernel)
            return true;
    }
    for (size_t at = 0; at < kernel->source->code_size; at += SASS_WORD_BYTES) {
        struct sass_word word;
        struct sass_insn insn;
        memcpy(&word, kernel->source->code + at, sizeof word);
        if (!sass_decode(arch, word, &insn) || insn.flags & INSN_CLOCK_READ)
            return true;
    }
    return false;
}

/* A histogram's regions lie between clock reads. */
static bool would_yield_nothing(const struct kernel *kernel)
{
    const struct config *config = session_config();
    bool wants_only_histogram = config->format == FORMAT_NONE &&
                                config->modes == BIT(MODE_OPCODE) &&
                                config->analyses == BIT(ANALYSIS_HISTOGRAM);
    if (!wants_only_histogram || may_read_clock(kernel))
        return false;
    log_info("%s reads no clock, so it has no histogram and runs untraced",
             kernel->info.unmangled_name);
    return true;
}

static bool is_chosen(const struct trace_kernel *info)
{
    const struct config *config = session_config();
    struct span excluded = span_of(config->excluded ? config->excluded : ""), first;
    return filters_select(config->kernel_filters, info->mangled_name, info->unmangled_name) &&
           !(list_take(&excluded, &first) &&
             filters_select(config->excluded, info->mangled_name, info->unmangled_name));
}

/* Of a kernel that is new. NULL if memory runs out. */
static struct kernel *copy_kernel(const struct kernel *kernel)
{
    struct kernel *copy = malloc(sizeof *copy);
    if (!copy)
        return NULL;
    memcpy(copy, kernel, sizeof *copy);
    image_hold(copy->image);
    copy->origin->holders++;
    copy->info.mangled_name = strdup(kernel->info.mangled_name);
    copy->info.unmangled_name = strdup(kernel->info.unmangled_name);
    if (copy->info.mangled_name && copy->info.unmangled_name)
        return copy;
    kernel_release(copy);
    return NULL;
}

static void make_light(struct kernel *kernel)
{
    if (config_samples(session_config()) && kernel->source)
        kernel->deep = copy_kernel(kernel);
    kernel->is_light = true;
    kernel->info.modes = run_check_light_modes(session_config()->checks);
}

struct kernel *kernel_new(CUcontext context, const struct device *device, CUfunction function)
{
    const struct config *config = session_config();
    const char *name = NULL;
    CUmodule module = NULL;
    if (driver.cuFuncGetModule(&module, function) || driver.cuFuncGetName(&name, function))
        return NULL;
    struct kernel *kernel = malloc(sizeof *kernel);
    if (!kernel)
        return NULL;

    *kernel = (struct kernel){
        .holders = 1,
        .function = function,
        .module = module,
        .device = *device,
        .is_preloaded = driver_loads_eagerly(),
        .info.mangled_name = strdup(name),
        .info.unmangled_name = demangle(name),
        .info.address = code_address_of(function),
        .info.registers = attribute_of(function, CU_FUNC_ATTRIBUTE_NUM_REGS),
        .info.shared_static = attribute_of(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
        .info.modes = config->modes,
        .info.categories = config->categories,
    };
    if (kernel->info.mangled_name && kernel->info.unmangled_name) {
        find_source(kernel, context);
        kernel->counts = counts_for(kernel->info.checksum);
        kernel->is_selected =
            config_rewrites(config) && is_chosen(&kernel->info) && !would_yield_nothing(kernel);
        trim_image(kernel);
        if (config_has_light_twins(config))
            make_light(kernel);
    }
    if (kernel->counts)
        return kernel;
    kernel_release(kernel);
    return NULL;
}

struct kernel *kernel_hold(struct kernel *kernel)
{
    kernel->holders++;
    return kernel;
}

/* NOLINTNEXTLINE(misc-no-recursion): a deep copy has none of its own. */
void kernel_release(struct kernel *kernel)
{
    if (!kernel || atomic_fetch_sub(&kernel->holders, 1) > 1)
        return;
    kernel_release(kernel->deep);
    kernel_listing_free(kernel->listing);
    twin_free(kernel->twin);
    image_release(kernel->image);
    module_release(kernel->origin);
    buffer_free(&kernel->legacy.parameters);
    free(kernel->decline_reason);
    free((char *)kernel->info.mangled_name);
    free((char *)kernel->info.unmangled_name);
    free(kernel);
}

void kernel_file_name(const struct kernel *kernel, const char *infix, const char *suffix,
                      char name[NAME_MAX + 1])
{
    snprintf(name, NAME_MAX + 1, "kernel_%" PRIx64 "_%s%.*s%s", kernel->info.checksum, infix,
             NAME_BYTES_IN_FILES, kernel->info.mangled_name, suffix);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '_';
}
