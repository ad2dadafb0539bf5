/* What the tracer knows of one function in one context. */
#pragma once

#include "inject/kernel/function_attributes.h"
#include "inject/kernel/modules.h"
#include "inject/kernel/twin.h"

#include <limits.h>
#include <pthread.h>

struct device {
    int ordinal;
    unsigned sm;
    char uuid[48];
};

/* Shared by every copy of a kernel, in whatever module or context, as its files' names are. */
struct kernel_counts {
    _Atomic uint64_t launched;
    _Atomic uint64_t traced;
    atomic_bool cubin_dumped;
    atomic_bool was_analysed; /* a light launch was, though it may have sent nothing */
};

/* What cuFuncSetBlockShape and its kin have set, for cuLaunchGrid. */
struct legacy_setup {
    uint32_t block[3];
    uint32_t shared_bytes;
    struct buffer parameters;
};

struct kernel {
    atomic_uint holders;
    CUfunction function;
    CUmodule module;
    struct device device;
    struct trace_kernel info; /* without the instructions; see listing_queue.h */
    struct kernel_counts *counts;
    struct attribute_cache attributes;
    bool is_selected; /* by the filters */

    /* Under the checks, a kernel with a light twin may hold a copy of itself for the deep one. */
    bool is_light;
    struct kernel *deep;

    atomic_bool is_unloaded; /* with its module or its context; a graph may still name it */
    struct cubin_geometry geometry;

    struct module *origin; /* NULL if it is not known */
    /* The module's cubin, or the part of it that this kernel needs. NULL, as is `source`, if the
       kernel is not selected or its cubin cannot be had. */
    struct image *image;
    const struct cubin_function *source;

    /* Set once, under the context's build lock; fixed when `is_prepared` shows. */
    atomic_bool is_prepared;
    struct twin *twin;
    struct kernel_profile *profile; /* with `instr_profile`, beside the twin */
    char *decline_reason;

    atomic_bool is_preloaded; /* by the program, which then expects no wait at its launch */
    atomic_bool has_waited;   /* for the chance to load its twin */
    atomic_bool was_launched;
    atomic_bool decline_reported;
    atomic_bool delays_reported;
    struct legacy_setup legacy;
    atomic_bool is_listing_requested;
    struct kernel *next_unlisted;
    atomic_bool is_listed;
    struct kernel_listing *listing;
    uint64_t journal_id; /* under the journal's lock; 0 until it is there */
};

/* The context must be current. NULL if `function` is not one, or memory runs out. */
struct kernel *kernel_new(CUcontext context, const struct device *device, CUfunction function);

struct kernel *kernel_hold(struct kernel *kernel);

/* Accepts NULL. The last release frees all but the twin's module, which needs a driver call. */
void kernel_release(struct kernel *kernel);

/* "kernel_<checksum>_<infix><name><suffix>" */
void kernel_file_name(const struct kernel *kernel, const char *infix, const char *suffix,
                      char name[NAME_MAX + 1]);
