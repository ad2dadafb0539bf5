/* The attributes that a program can set on a function. Every launch needs them and asking the
   driver is slow, so one is read again only after the program has set it on some function. */
#pragma once

#include "driver/hook.h"

#include <stdatomic.h>

enum settable_attribute {
    SETTABLE_DYNAMIC_SHARED,
    SETTABLE_CARVEOUT,
    SETTABLE_LARGE_CLUSTERS,
    SETTABLE_CLUSTER_WIDTH,
    SETTABLE_CLUSTER_HEIGHT,
    SETTABLE_CLUSTER_DEPTH,
    SETTABLE_CLUSTER_POLICY,
    SETTABLE_CACHE_CONFIG, /* the driver does not tell it, so it is noted as the program sets it */
    SETTABLE_ATTRIBUTES,
};

/* 0 if the driver does not say. */
int attribute_get(CUfunction function, enum settable_attribute which);
bool attribute_set(CUfunction function, enum settable_attribute which, int value,
                   struct error *err);

/* The driver reuses the handles of a module that is unloaded. */
void attribute_forget_function(CUfunction function);

/* Of one function. Start from all zeros. */
struct attribute_cache {
    _Atomic uint64_t entries[SETTABLE_ATTRIBUTES];
};

int attribute_cache_get(struct attribute_cache *cache, CUfunction function,
                        enum settable_attribute which);
void attribute_cache_forget(struct attribute_cache *cache);

extern const struct hook attribute_hooks[];
