#include "inject/function_attributes.h"

#include "inject/hooks.h"

const CUfunction_attribute settable_attributes[SETTABLE_ATTRIBUTES] = {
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

/* An entry has the value in its low half, and in its high half a stamp that is never 0. */
int attribute_cache_get(struct attribute_cache *cache, CUfunction function,
                        enum settable_attribute which)
{
    uint32_t stamp = times_set[which] << 1 | 1;
    uint64_t entry = cache->entries[which];
    if (entry >> 32 == stamp)
        return (int)(uint32_t)entry;

    int value = 0;
    driver.cuFuncGetAttribute(&value, settable_attributes[which], function);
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
    for (unsigned i = 0; i < SETTABLE_ATTRIBUTES; i++) {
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

const struct hook attribute_hooks[] = {
    {CALL_ID(cuFuncSetAttribute), NULL, end_function_set},
    {CALL_ID(cuKernelSetAttribute), NULL, end_kernel_set},
    {0},
};
