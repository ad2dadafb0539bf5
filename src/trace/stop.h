/* Why a launch's records ended early. Files store a sentence; code decides by its kind. */
#pragma once

#include <stdbool.h>

enum stop_kind {
    STOP_NONE,            /* the launch ended, and no record is missing */
    STOP_DEADLOCK,        /* the watchdog ended the process because warps wait for ever */
    STOP_TIMEOUT,         /* the watchdog ended the process at a time limit */
    STOP_ILLEGAL_ADDRESS, /* a kernel faulted on an address that is not mapped */
    STOP_FAULT,           /* a kernel faulted in another way */
    STOP_PROCESS_EXIT,    /* the process or the context ended before the launch did */
    STOP_LOW_DISK,
    STOP_EXCERPT,     /* the trace of a hang was cut down to the end of each unfinished warp */
    STOP_LOST_EVENTS, /* any other reason */
};

/* Zeros stand for a launch that ended. */
struct stop {
    enum stop_kind kind;
    const char *reason; /* NULL with STOP_NONE */
};

/* Traces and manifests hold these sentences, so they must not change. */
#define REASON_DEADLOCK "the process was ended for a deadlock"
#define REASON_LONG_WAIT "the process was ended after a wait of ten minutes"
#define REASON_KERNEL_TIMEOUT "the process was ended by the kernel timeout"
#define REASON_NO_DATA_TIMEOUT "the process was ended by the no-data timeout"
#define REASON_FAULT(result) "a kernel faulted with CUDA_ERROR_" #result
#define REASON_PROGRAM_ENDED "the kernel had faulted, or was still running, when the program ended"
#define REASON_CONTEXT_DESTROYED "its context was destroyed before it ended"
#define REASON_NOT_WRITTEN "the process ended before the launch was written"
#define REASON_LOW_DISK "recording stopped to leave room on the disk"
/* These two are only an explanation's. What could end the wait follows the first. */
#define REASON_OPEN_WAIT "its wait may yet be ended by "
#define REASON_WAIT_ENDED "it waited for seconds, and then went on"
/* Follows the watchdog's reason, after ", and ". */
#define REASON_EXCERPT "only the end of each unfinished warp was kept"

/* The one place where a sentence gets its kind. `reason` may be NULL, and is not copied. */
struct stop stop_from_reason(const char *reason);

static inline bool stop_is_hang(enum stop_kind kind)
{
    return kind == STOP_DEADLOCK || kind == STOP_TIMEOUT;
}

static inline bool stop_is_fault(enum stop_kind kind)
{
    return kind == STOP_FAULT || kind == STOP_ILLEGAL_ADDRESS;
}
