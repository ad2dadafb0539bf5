/* The driver calls that the tracer watches. Each file of hooks has a table of them. */
#pragma once

#include "driver/driver.h"

#include <cupti.h>

/* One driver call, at its start or its end. CUPTI lets a hook change the parameters. */
struct call {
    CUpti_CallbackId id;
    CUcontext context;
    void *parameters;
    CUresult *result;       /* at the end */
    bool per_thread_stream; /* a _ptsz form, in which stream 0 is the thread's own */
};

struct hook {
    CUpti_CallbackId id;
    void (*enter)(const struct call *call);
    void (*exit)(const struct call *call);
};

#define CALL_ID(name) CUPTI_DRIVER_TRACE_CBID_##name

/* Two rows: a call's, and its _ptsz form's. */
/* clang-format off */
#define BOTH_FORMS(name, enter, exit) {CALL_ID(name), enter, exit}, {CALL_ID(name##_ptsz), enter, exit}
/* clang-format on */

/* Each ends with a row of zeros. Several rows, in any tables, may name one call: their
   `enter` functions run in the order of hooks.c's list, and their `exit` functions in reverse. */
extern const struct hook launch_hooks[];
extern const struct hook legacy_setup_hooks[];
extern const struct hook graph_hooks[];
extern const struct hook graph_edit_hooks[];
extern const struct hook replay_hooks[];
extern const struct hook capture_hooks[];
extern const struct hook green_context_hooks[];
extern const struct hook module_hooks[];
extern const struct hook attribute_hooks[];
extern const struct hook region_hooks[];

/* For `deadlock_detection`, to tell what could still end a wait. */
extern const struct hook stream_hooks[];
extern const struct hook sharing_hooks[];

/* Whenever the program has waited for the GPU, these make what has ended outlast the process. */
extern const struct hook wait_hooks[];

/* These watch the results of the program's calls, after any other hook. */
extern const struct hook fault_hooks[];

/* These see the tracer's own calls too, since those can load modules as well. */
extern const struct hook origin_hooks[];

bool hooks_install(struct error *err);

/* For a thread of the tracer's, whose calls are not the program's. */
void hooks_ignore_thread(void);

/* From now on, launches pass untouched. */
void hooks_stop(void);

static inline CUstream call_stream(const struct call *call, CUstream stream)
{
    return !stream && call->per_thread_stream ? CU_STREAM_PER_THREAD : stream;
}
