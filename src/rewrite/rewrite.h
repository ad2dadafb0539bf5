/* Makes a kernel's *twin*: the same code with probes inline. */
#pragma once

#include "code/pointer_flow.h"
#include "cubin/edit.h"
#include "rewrite/probe.h"
#include "trace/wire.h"

struct twin_code {
    struct wire_plan plan;
    struct stretch_counters *stretches; /* these three are for `instr_profile` */
    size_t stretch_count;
    uint32_t counter_count;
    /* The kernel, then its separately compiled callees. Their instructions are numbered through. */
    const struct cubin_function **functions;
    size_t function_count;
    struct delay_plan *delays; /* one for each function; NULL without random_delay */
    size_t delay_count;
    void (*free_delays)(struct twin_code *twin);
    uint32_t instruction_count;
    uint32_t probe_count;
    uint32_t parameter_regions; /* BIT(enum parameter_region) */
    uint32_t parameter_offset;  /* of the twin's own, from the first parameter */
    uint32_t parameter_size;
    size_t pointer_targets; /* 0, or every function of the cubin whose address is taken */
    struct pointer_terms bounds[MAX_BOUNDS]; /* the terms of each that its parameter ends with */
    size_t bounds_count;
    bool has_unbounded_access; /* to global memory, whatever the launch */
    bool reads_constants;      /* from bank 3, which the twin has its own copy of */
    bool cancels_blocks;       /* so some warps never run, and the launch is never seen to end */
    bool is_quiet;             /* see trace/channel_layout.h */
    bool keeps_marks;          /* see trace/mark_layout.h */
    bool takes_addresses;      /* of device functions: bind those to the original's */
};

/* Rewrites and verifies the kernel, and adds the result to `edit`. On failure the kernel is
   declined, and `err` gives the reason. An edit can run only one twin: a callee that several
   kernels share keeps the probes of the first. */
bool rewrite_kernel(const struct cubin *cubin, const struct cubin_function *kernel,
                    const struct probe_set *set, struct cubin_edit *edit, struct twin_code *twin,
                    struct error *err);

void twin_code_free(struct twin_code *twin);
