/* What the tracer keeps for each CUDA context: its kernels and its channel. */
#pragma once

#include "base/array.h"
#include "base/id_map.h"
#include "inject/channel/channel_memory.h"
#include "inject/hang/watchdog.h"

ARRAY_TYPE(module_list, CUmodule);

struct context {
    CUcontext handle;
    struct device device;
    struct context *next;

    struct id_map kernels;             /* by the handles that the program launches */
    struct module_list unused_modules; /* twins of kernels that have been unloaded */

    /* Held while twins are built, across driver calls. No resource callback takes it. */
    pthread_mutex_t build_lock;
    bool is_ready;
    struct channel_memory memory;
    struct watchdog *watchdog;           /* it lasts as long as the collector */
    struct collector *_Atomic collector; /* NULL until the first twin */
    char *_Atomic failure;               /* why there can be no twins */
    atomic_bool failure_reported;
    _Atomic uint64_t libraries_seen; /* see eager_loading.c */
};

/* `handle` must be current. NULL if memory runs out. */
struct context *context_get(CUcontext handle);

/* `handle` is a CUfunction, or the CUkernel that the runtime passes in its place. The caller
   releases the result. NULL if the handle is not valid. */
struct kernel *context_kernel(struct context *context, CUfunction handle);

/* Builds the kernel's twin unless that has been tried. Returns whether it has one. */
bool context_prepare(struct context *context, struct kernel *kernel);

/* From CUPTI's resource callbacks. */
void context_forget_module(CUcontext handle, const struct module *module);
void context_destroy(CUcontext handle);

/* See collector_flush and collector_settle. */
bool contexts_flush(void);
void contexts_settle(struct stop stop);
void context_settle(CUcontext handle, struct stop stop);
