/* A hook on a driver call, as CUPTI reports it. A table of them ends with a row of zeros. */
#pragma once

#include "driver/driver.h"

#include <cupti.h>

/* One driver call, at its start or its end. CUPTI lets a hook change the parameters. */
struct call {
    CUpti_CallbackId id;
    CUcontext context;
    void *parameters;
    CUresult *result;       /* at the end */
    bool per_thread_stream; /* a _ptsz or _ptds form, in which stream 0 is the thread's own */
};

struct hook {
    CUpti_CallbackId id;
    void (*enter)(const struct call *call);
    void (*exit)(const struct call *call);
};

#define CALL_ID(name) CUPTI_DRIVER_TRACE_CBID_##name

/* Two rows: a call's, and that of its form for the thread's own stream. That form ends in _ptsz, or
   in _ptds for a copy or a fill that names no stream. */
/* clang-format off */
#define BOTH_FORMS(name, enter, exit) {CALL_ID(name), enter, exit}, {CALL_ID(name##_ptsz), enter, exit}
#define BOTH_PLAIN_FORMS(name, enter, exit) {CALL_ID(name), enter, exit}, {CALL_ID(name##_ptds), enter, exit}
/* clang-format on */

static inline CUstream call_stream(const struct call *call, CUstream stream)
{
    return !stream && call->per_thread_stream ? CU_STREAM_PER_THREAD : stream;
}

/* Set while the thread's driver calls are the tracer's own, and so are not hooked as the program's.
 */
extern _Thread_local bool calls_are_own;
