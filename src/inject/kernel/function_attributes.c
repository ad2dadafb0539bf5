#include "inject/kernel/function_attributes.h"

#include "base/hash.h"
#include "base/id_map.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static const CUfunction_attribute settable_attributes[SETTABLE_CACHE_CONFIG] = {
    [SETTABLE_DYNAMIC_SHARED] = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
    [SETTABLE_CARVEOUT] = CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
    [SETTABLE_LARGE_CLUSTERS] = CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
    [SETTABLE_CLUSTER_WIDTH] = CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
    [SETTABLE_CLUSTER_HEIGHT] = CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
    [SETTABLE_CLUSTER_DEPTH] = CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
    [SETTABLE_CLUSTER_POLICY] = CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
};

/* Not by function, because one function goes by several handles. */
static _Atomic uint32_t times_set[SETTABLE_ATTRIBUTES];

/* CUfunc_cache, by CUfunction. What is set on a CUkernel holds for its functions in every context
   of a device, which can be matched with it only by name. */
static struct id_map cache_configs;
static pthread_mutex_t cache_configs_lock = PTHREAD_MUTEX_INITIALIZER;

static uint64_t name_key(const char *name, CUdevice device)
{
    return fnv1a(FNV_BASIS + (uint64_t)device, name, strlen(name));
}

static int cache_config_of(CUfunction function)
{
    const char *name = NULL;
    CUdevice device = 0;
    bool is_named = !driver.cuFuncGetName(&name, function) && !driver.cuCtxGetDevice(&device);
    pthread_mutex_lock(&cache_configs_lock);
    const CUfunc_cache *config = id_map_get(&cache_configs, (uintptr_t)function);
    if (!config && is_named)
        config = id_map_get(&cache_configs, name_key(name, device));
    int value = config ? (int)*config : CU_FUNC_CACHE_PREFER_NONE;
    pthread_mutex_unlock(&cache_configs_lock);
    return value;
}

int attribute_get(CUfunction function, enum settable_attribute which)
{
    int value = 0;
    if (which == SETTABLE_CACHE_CONFIG)
        return cache_config_of(function);
    driver.cuFuncGetAttribute(&value, settable_attributes[which], function);
    return value;
}

bool attribute_set(CUfunction function, enum settable_attribute which, int value, struct error *err)
{
    return which == SETTABLE_CACHE_CONFIG
               ? DRIVER_CALL(err, cuFuncSetCacheConfig, function, (CUfunc_cache)value)
               : DRIVER_CALL(err, cuFuncSetAttribute, function, settable_attributes[which], value);
}

void attribute_forget_function(CUfunction function)
{
    pthread_mutex_lock(&cache_configs_lock);
    free(id_map_remove(&cache_configs, (uintptr_t)function));
    pthread_mutex_unlock(&cache_configs_lock);
}

/* An entry has the value in its low half, and in its high half a stamp that is never 0. */
int attribute_cache_get(struct attribute_cache *cache, CUfunction function,
                        enum settable_attribute which)
{
    uint32_t stamp = times_set[which] << 1 | 1;
    uint64_t entry = cache->entries[which];
    if (entry >> 32 == stamp)
        return (int)(uint32_t)entry;

    int value = attribute_get(function, which);
    cache->entries[which] = (uint64_t)stamp << 32 | (uint32_t)value;
    return value;
}

void attribute_cache_forget(struct attribute_cache *cache)
{
    for (unsigned i = 0; i < SETTABLE_ATTRIBUTES; i++)
        cache->entries[i] = 0;
}

static void note_set(CUfunction_attribute attribute)
{
    for (unsigned i = 0; i < SETTABLE_CACHE_CONFIG; i++) {
        if (settable_attributes[i] == attribute)
            times_set[i]++;
    }
}

static void end_function_set(const struct call *call)
{
    note_set(((cuFuncSetAttribute_params *)call->parameters)->attrib);
}

static void end_kernel_set(const struct call *call)
{
    note_set(((cuKernelSetAttribute_params *)call->parameters)->attrib);
}

static void note_cache_config(uint64_t key, CUfunc_cache config)
{
    pthread_mutex_lock(&cache_configs_lock);
    CUfunc_cache *kept = id_map_obtain(&cache_configs, key, sizeof *kept);
    if (kept)
        *kept = config;
    pthread_mutex_unlock(&cache_configs_lock);
    times_set[SETTABLE_CACHE_CONFIG]++;
}

static void end_function_cache(const struct call *call)
{
    const cuFuncSetCacheConfig_params *p = call->parameters;
    if (*call->result == CUDA_SUCCESS)
        note_cache_config((uintptr_t)p->hfunc, p->config);
}

static void end_kernel_cache(const struct call *call)
{
    const cuKernelSetCacheConfig_params *p = call->parameters;
    const char *name = NULL;
    if (*call->result == CUDA_SUCCESS && driver.cuKernelGetName(&name, p->kernel) == CUDA_SUCCESS)
        note_cache_config(name_key(name, p->dev), p->config);
}

const struct hook attribute_hooks[] = {
    {CALL_ID(cuFuncSetCacheConfig), NULL, end_function_cache},
    {CALL_ID(cuKernelSetCacheConfig), NULL, end_kernel_cache},
    {CALL_ID(cuFuncSetAttribute), NULL, end_function_set},
    {CALL_ID(cuKernelSetAttribute), NULL, end_kernel_set},
    {0},
};
