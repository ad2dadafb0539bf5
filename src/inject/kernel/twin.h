/* Builds, loads and feeds a kernel's twin. Its context must be current. */
#pragma once

#include "inject/kernel/function_attributes.h"
#include "inject/kernel/image.h"
#include "rewrite/rewrite.h"
#include "trace/channel_layout.h"
#include "trace/wire_meter.h"

/* What a twin is made from. The image must outlast the twin. */
struct original {
    const struct image *image;
    const struct cubin_function *source;
    CUmodule module;
    unsigned device_sm;
    bool is_light; /* the twin is to be */
};

struct parameter {
    size_t offset;
    size_t size;
};

/* The loaded, rewritten copy of a kernel. */
struct twin {
    struct original original;
    struct buffer cubin; /* until it is loaded */
    struct twin_code code;
    struct wire_plan compatible_plan; /* for the config's compatible_modes, unless that is all */
    struct wire_meter meter;
    struct wire_meter compatible_meter;
    CUmodule module;
    CUfunction function;
    struct pointer_target *pointer_targets;
    struct parameter *parameters; /* the original's */
    /* The twin has a constant bank of its own, which is refreshed before each launch. */
    CUdeviceptr original_constants;
    CUdeviceptr constants;
    size_t constant_bytes;
    bool code_has_constants_address;            /* so a kernel of the module could write them */
    atomic_int attributes[SETTABLE_ATTRIBUTES]; /* as last copied from the original */
};

/* Rewrites the kernel. If this or twin_load fails, `err` is the reason for declining it. */
struct twin *twin_new(struct original original, struct error *err);

/* Makes the meters and the compatible plan from the code's plan. */
bool twin_make_meters(struct twin *twin, struct error *err);

/* Waits for every running kernel, as loading any module does. */
bool twin_load(struct twin *twin, struct error *err);

/* Accepts NULL. Leaves the module loaded. */
void twin_free(struct twin *twin);

static inline bool twin_uses(const struct twin *twin, enum parameter_region region)
{
    return twin->code.parameter_regions & BIT(region);
}

/* Gives the twin the attributes that the program has set on the original, ahead of a launch
   with so much dynamic shared memory. */
bool twin_copy_attributes(struct twin *twin, CUfunction original, struct attribute_cache *cache,
                          uint32_t shared_bytes, struct error *err);

/* For a graph's node, which was checked against the limit that its kernel had when it was made. */
bool twin_allow_shared(struct twin *twin, uint32_t shared_bytes, struct error *err);

/* Queues a copy of the original's __constant__ variables, if the twin reads any. */
bool twin_copy_constants(const struct twin *twin, CUstream stream, struct error *err);

/* A private copy of a launch's arguments, and then the twin's own. The original takes them too. */
struct twin_arguments {
    void **pointers;
    uint8_t *bytes;
    size_t size;
};

/* `pointers` and `extra` are as cuLaunchKernel takes them. */
bool twin_arguments_init(struct twin_arguments *arguments, const struct twin *twin, void **pointers,
                         void **extra, const struct twin_parameter *own, struct error *err);
void twin_arguments_free(struct twin_arguments *arguments);

/* Copies at most `room` bytes of the arguments in a launch's `extra`. */
bool packed_arguments_copy(void *to, size_t room, void **extra, struct error *err);
