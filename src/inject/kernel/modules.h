/* The modules that the driver has loaded, and their cubins.
 *
 * CUPTI hands over a cubin without its module's handle. Names cannot stand in for that, since
 * Triton's variants of a kernel share one. So each cubin is tied to the handle named by the driver
 * call that loaded it. */
#pragma once

#include "driver/driver.h"
#include "inject/kernel/image_store.h"

#include <pthread.h>

enum origin_kind {
    ORIGIN_UNKNOWN, /* loaded with its context, as CUDA_MODULE_LOADING=EAGER does */
    ORIGIN_MODULE,
    ORIGIN_LIBRARY,
    ORIGIN_KERNEL,
};

struct module {
    atomic_uint holders;
    CUcontext context;
    uint32_t id; /* CUPTI's, within the context */
    struct module *next;
    enum origin_kind origin_kind;
    void *origin;
    struct stored_image cubin;

    atomic_uint lookups; /* see hooks/modules.c */
    pthread_mutex_t dump_lock;
    char *dump_path; /* a file that has the whole cubin, if there is one yet */
};

/* From CUPTI's resource callbacks, where no driver call may be made. */
void modules_add(CUcontext context, uint32_t id, const void *bytes, size_t size);

/* Returns the module, which the caller releases; NULL if it is not known. */
struct module *modules_remove(CUcontext context, uint32_t id);
void modules_remove_context(CUcontext context);

/* Of all their cubins. */
size_t modules_size(CUcontext context);

/* These bracket a driver call that may load a module, on the calling thread. */
void modules_begin_call(void);
void modules_end_call(enum origin_kind kind, void *handle);

/* While it is set, what this thread loads is a twin, and is not kept. */
void modules_ignore(bool ignore);

/* The module behind the handle, which holds the kernel. The caller releases it. */
struct module *modules_find(CUcontext context, CUmodule handle, const char *kernel_name,
                            struct error *err);

void module_release(struct module *module);
