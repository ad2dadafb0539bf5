#include "inject/kernel/twin.h"

#include "base/util.h"
#include "config/probes.h"
#include "inject/kernel/code_address.h"
#include "inject/kernel/modules.h"
#include "inject/process/session.h"

#include <stdlib.h>
#include <string.h>

/* The twin works on the original's variables, not on copies of its own. */
static bool share_variables(const struct twin *twin, const struct cubin *cubin,
                            struct cubin_edit *edit, struct error *err)
{
    for (size_t i = 0; i < cubin_variable_count(cubin); i++) {
        const struct cubin_variable *variable = cubin_variable_at(cubin, i);
        CUdeviceptr address = 0;
        if (variable->is_compiler_data)
            continue;
        if (!DRIVER_CALL(err, cuModuleGetGlobal_v2, &address, NULL, twin->original.module,
                         variable->name) ||
            !cubin_edit_bind_variable(edit, variable, address, err))
            return fail_at(err, "its module's variable %s cannot be shared", variable->name);
    }
    return true;
}

static bool find_address(CUmodule module, const struct cubin_function *function, uint64_t *address,
                         struct error *err)
{
    CUfunction handle = NULL;
    if (!DRIVER_CALL(err, cuModuleGetFunction, &handle, module, function->name))
        return fail_at(err, "it may use a pointer to %s", function->name);
    *address = code_address_of(handle);
    return *address ? true
                    : fail(err, "it uses function pointers, and this driver hides their values");
}

/* Likewise, the function pointers that it makes are the original's. */
static bool share_pointers(const struct twin *twin, const struct cubin *cubin,
                           struct cubin_edit *edit, struct error *err)
{
    for (size_t i = 0; i < cubin_function_count(cubin); i++) {
        const struct cubin_function *function = cubin_function_at(cubin, i);
        uint64_t address = 0;
        if (!function->is_address_taken)
            continue;
        if (!find_address(twin->original.module, function, &address, err))
            return false;
        cubin_edit_bind_pointers(edit, function, address);
    }
    return true;
}

static bool find_pointer_targets(struct twin *twin, struct error *err)
{
    const struct cubin *cubin = twin->original.image->cubin;
    twin->pointer_targets = calloc(twin->code.pointer_targets + 1, sizeof *twin->pointer_targets);
    if (!twin->pointer_targets)
        return fail_memory(err);
    for (size_t i = 0, found = 0; found < twin->code.pointer_targets; i++) {
        const struct cubin_function *function = cubin_function_at(cubin, i);
        if (!function->is_address_taken)
            continue;
        struct pointer_target *target = &twin->pointer_targets[found++];
        if (!find_address(twin->original.module, function, &target->original, err) ||
            !find_address(twin->module, function, &target->twin, err))
            return false;
    }
    return true;
}

static bool build_from(struct twin *twin, const struct cubin *cubin, struct error *err)
{
    const struct cubin_function *source = cubin_find_function(cubin, twin->original.source->name);
    struct cubin_edit *edit = cubin_edit_new(cubin);
    if (!edit)
        return fail_memory(err);
    struct probe_set probes =
        (twin->original.is_light ? config_light_probes : config_probes)(session_config());
    bool ok = rewrite_kernel(cubin, source, &probes, edit, &twin->code, err) &&
              share_variables(twin, cubin, edit, err) &&
              (!twin->code.takes_addresses || share_pointers(twin, cubin, edit, err)) &&
              cubin_edit_write(edit, &twin->cubin, err);
    cubin_edit_free(edit);
    return ok;
}

static bool build_cubin(struct twin *twin, struct error *err)
{
    if (twin->original.source->has_bound_resources)
        return fail(err, "it uses texture or surface references, which a twin cannot share");
    const struct cubin *whole = twin->original.image->cubin;
    if (cubin_has_mercury(whole) && cubin_sm(whole) != twin->original.device_sm)
        return fail(err,
                    "it was built for sm_%u, and the driver may rebuild it for this sm_%u "
                    "without the probes",
                    cubin_sm(whole), twin->original.device_sm);
    struct image *carved = image_carve(twin->original.image, twin->original.source);
    bool ok = build_from(twin, carved ? carved->cubin : whole, err);
    for (size_t i = 0; carved && i < twin->code.function_count; i++)
        twin->code.functions[i] = cubin_find_function(whole, twin->code.functions[i]->name);
    image_release(carved);
    return ok;
}

static bool load_module(struct twin *twin, struct error *err)
{
    modules_ignore(true);
    bool ok = DRIVER_CALL(err, cuModuleLoadData, &twin->module, twin->cubin.data) &&
              DRIVER_CALL(err, cuModuleGetFunction, &twin->function, twin->module,
                          twin->original.source->name);
    modules_ignore(false);
    return ok;
}

/* Both banks have the same layout, so one copy covers all the variables. */
static bool find_constants(struct twin *twin, struct error *err)
{
    const struct cubin *cubin = twin->original.image->cubin;
    CUdeviceptr end = 0;
    for (size_t i = 0; twin->code.reads_constants && i < cubin_variable_count(cubin); i++) {
        const struct cubin_variable *variable = cubin_variable_at(cubin, i);
        CUdeviceptr original = 0;
        CUdeviceptr own = 0;
        if (!variable->is_constant || variable->is_compiler_data)
            continue;
        if (!DRIVER_CALL(err, cuModuleGetGlobal_v2, &original, NULL, twin->original.module,
                         variable->name) ||
            !DRIVER_CALL(err, cuModuleGetGlobal_v2, &own, NULL, twin->module, variable->name))
            return false;
        if (end != 0 && own - twin->constants != original - twin->original_constants)
            return fail(err, "the driver laid out its constants differently in the twin");
        if (end == 0 || original < twin->original_constants) {
            twin->original_constants = original;
            twin->constants = own;
        }
        end = max_u64(end, original + variable->size);
        twin->code_has_constants_address |= variable->is_address_taken;
    }
    twin->constant_bytes = end - twin->original_constants;
    return true;
}

static bool read_parameters(struct twin *twin, struct error *err)
{
    uint32_t count = twin->original.source->parameter_count;
    twin->parameters = calloc(count + 1UL, sizeof *twin->parameters);
    if (!twin->parameters)
        return fail_memory(err);
    for (uint32_t i = 0; i <= count; i++) {
        struct parameter *parameter = &twin->parameters[i];
        if (!DRIVER_CALL(err, cuFuncGetParamInfo, twin->function, i, &parameter->offset,
                         &parameter->size))
            return false;
        size_t limit = twin->code.parameter_offset;
        if (i < count ? parameter->offset + parameter->size > limit : parameter->offset != limit)
            return fail(err, "the driver laid out its parameters differently in the twin");
    }
    return true;
}

struct twin *twin_new(struct original original, struct error *err)
{
    struct twin *twin = malloc(sizeof *twin);
    if (twin)
        *twin = (struct twin){.original = original};
    if (twin ? build_cubin(twin, err) : fail_memory(err))
        return twin;
    twin_free(twin);
    return NULL;
}

bool twin_make_meters(struct twin *twin, struct error *err)
{
    const struct config *config = session_config();
    return wire_meter_init(&twin->meter, &twin->code.plan, err) &&
           (config->compatible_modes == config->modes ||
            (wire_plan_narrow(&twin->code.plan, config->compatible_modes, &twin->compatible_plan,
                              err) &&
             wire_meter_init(&twin->compatible_meter, &twin->compatible_plan, err)));
}

bool twin_load(struct twin *twin, struct error *err)
{
    bool ok = load_module(twin, err) && find_constants(twin, err) &&
              find_pointer_targets(twin, err) && read_parameters(twin, err) &&
              twin_make_meters(twin, err);
    buffer_free(&twin->cubin);
    if (!ok && twin->module)
        driver.cuModuleUnload(twin->module);
    for (unsigned i = 0; ok && i < SETTABLE_CACHE_CONFIG; i++)
        twin->attributes[i] = attribute_get(twin->function, i);
    return ok;
}

void twin_free(struct twin *twin)
{
    if (!twin)
        return;
    buffer_free(&twin->cubin);
    twin_code_free(&twin->code);
    free((void *)twin->compatible_plan.sites);
    free((void *)twin->compatible_plan.steps);
    wire_meter_free(&twin->meter);
    wire_meter_free(&twin->compatible_meter);
    free(twin->pointer_targets);
    free(twin->parameters);
    free(twin);
}

static bool set_attribute(struct twin *twin, enum settable_attribute which, int value,
                          struct error *err)
{
    if (value != twin->attributes[which] && !attribute_set(twin->function, which, value, err))
        return false;
    twin->attributes[which] = value;
    return true;
}

bool twin_copy_attributes(struct twin *twin, CUfunction original, struct attribute_cache *cache,
                          uint32_t shared_bytes, struct error *err)
{
    /* A library may have raised the limit by a way that CUPTI does not report. */
    if (shared_bytes > (uint32_t)twin->attributes[SETTABLE_DYNAMIC_SHARED])
        attribute_cache_forget(cache);
    for (unsigned i = 0; i < SETTABLE_ATTRIBUTES; i++) {
        int value = attribute_cache_get(cache, original, i);
        if (!set_attribute(twin, i, value, err))
            return false;
    }
    return true;
}

bool twin_allow_shared(struct twin *twin, uint32_t shared_bytes, struct error *err)
{
    return shared_bytes <= (uint32_t)twin->attributes[SETTABLE_DYNAMIC_SHARED] ||
           set_attribute(twin, SETTABLE_DYNAMIC_SHARED, (int)shared_bytes, err);
}

bool twin_copy_constants(const struct twin *twin, CUstream stream, struct error *err)
{
    return twin->constant_bytes == 0 ||
           DRIVER_CALL(err, cuMemcpyDtoDAsync_v2, twin->constants, twin->original_constants,
                       twin->constant_bytes, stream);
}

bool packed_arguments_copy(void *to, size_t room, void **extra, struct error *err)
{
    const void *bytes = NULL;
    const size_t *size = NULL;
    for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
            bytes = extra[1];
        else if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = extra[1];
        else
            return fail(err, "its launch has an `extra` option that is not known");
    }
    if (room > 0 && !(bytes && size))
        return fail(err, "its launch has no arguments");
    if (room > 0)
        memcpy(to, bytes, min_u64(*size, room));
    return true;
}

bool twin_arguments_init(struct twin_arguments *arguments, const struct twin *twin, void **pointers,
                         void **extra, const struct twin_parameter *own, struct error *err)
{
    uint32_t count = twin->original.source->parameter_count;
    size_t own_offset = twin->code.parameter_offset;
    *arguments = (struct twin_arguments){
        .pointers = calloc(count + 1UL, sizeof *arguments->pointers),
        .bytes = calloc(1, own_offset + twin->code.parameter_size),
        .size = own_offset + twin->code.parameter_size,
    };
    if (!arguments->pointers || !arguments->bytes)
        return fail_memory(err);
    if (pointers && extra)
        return fail(err, "its launch passes its arguments twice");

    for (uint32_t i = 0; i <= count; i++) {
        arguments->pointers[i] = arguments->bytes + twin->parameters[i].offset;
        if (pointers && i < count && !pointers[i])
            return fail(err, "its launch lacks argument %u", i);
        if (pointers && i < count)
            memcpy(arguments->pointers[i], pointers[i], twin->parameters[i].size);
    }
    memcpy(twin_parameter_pack(arguments->bytes + own_offset, own, twin->code.parameter_regions),
           twin->pointer_targets, twin->code.pointer_targets * sizeof *twin->pointer_targets);
    return pointers || packed_arguments_copy(arguments->bytes,
                                             twin->original.source->parameter_size, extra, err);
}

void twin_arguments_free(struct twin_arguments *arguments)
{
    free(arguments->pointers);
    free(arguments->bytes);
    *arguments = (struct twin_arguments){0};
}
