/* The cubins that the driver has loaded, and which module each one became.
 *
 * CUPTI hands over a cubin without its module's handle. Names cannot stand in for that, since
 * Triton's variants of a kernel share one. So each cubin is tied to the handle named by the driver
 * call that loaded it. */
#pragma once

#include "cubin/cubin.h"
#include "driver/driver.h"

#include <stdatomic.h>

enum origin_kind {
    ORIGIN_UNKNOWN, /* loaded with its context, as CUDA_MODULE_LOADING=EAGER does */
    ORIGIN_MODULE,
    ORIGIN_LIBRARY,
    ORIGIN_KERNEL,
};

struct image {
    atomic_uint holders;
    CUcontext context;
    uint32_t id; /* CUPTI's, within the context */
    struct image *next;
    enum origin_kind origin_kind;
    void *origin;
    bool is_parsed;
    struct cubin *cubin; /* NULL if it does not parse */
    char *parse_error;
    uint64_t journal_id; /* these two are under the journal's lock */
    bool is_in_journal;
    size_t size;
    uint8_t bytes[];
};

/* From CUPTI's resource callbacks, where no driver call may be made. */
void images_add(CUcontext context, uint32_t id, const void *bytes, size_t size);

/* Returns the image, which the caller releases; NULL if it is not known. */
struct image *images_remove(CUcontext context, uint32_t id);
void images_remove_context(CUcontext context);

/* These bracket a driver call that may load a module, on the calling thread. */
void images_begin_call(void);
void images_end_call(enum origin_kind kind, void *handle);

/* While it is set, what this thread loads is a twin, and is not kept. */
void images_ignore(bool ignore);

/* The parsed image that the module came from, which holds the kernel. The caller releases it. */
struct image *images_find(CUcontext context, CUmodule module, const char *kernel_name,
                          struct error *err);

void image_release(struct image *image);
