/* Whether work that the tracer cannot see may be running beside the traced kernels, for
 * `deadlock_detection`. Work that is queued behind a traced launch is not.
 *
 * This only takes notes. An event of our own in a stream could make kernels take turns that the
 * program has run side by side. */
#pragma once

#include "driver/driver.h"

#include <stdint.h>

/* A stream as a call names it, with CU_STREAM_PER_THREAD in place of a _ptsz form's 0. */
struct stream_name {
    CUcontext context;
    CUstream handle;
};

/* Ahead of a launch that is to be traced, when its first warp is heard, and after its last. */
void streams_expect_launch(struct stream_name name, uint64_t launch_id);
void streams_begin_launch(uint64_t launch_id);
void streams_end_launch(uint64_t launch_id);

/* What one call has put in a stream. */
struct submission {
    const uint64_t *traced; /* the ids of launches */
    size_t traced_count;
    bool has_untraced;    /* a kernel, or something that waits for the host */
    bool has_branches;    /* its parts may run side by side */
    bool is_programmatic; /* it may start before the stream's last kernel has ended */
};

void streams_submit(struct stream_name name, const struct submission *work);

/* A copy to device memory, or a fill. A host that keeps making them may yet end a wait. */
void streams_write(struct stream_name name);

void streams_record_event(struct stream_name name, CUevent event);
void streams_await_event(struct stream_name name, CUevent event);

/* A wait that has succeeded proves the end of what was submitted before it began. */
uint64_t streams_submission_count(void);
void streams_drain(struct stream_name name, uint64_t submission_count);
void streams_drain_context(CUcontext context, uint64_t submission_count);

/* Before the driver frees them. */
void streams_destroy(struct stream_name name);
void streams_destroy_context(CUcontext context);

/* Without `asks_driver`, which can block, every stream that is in doubt counts. */
bool streams_may_run_untraced(bool asks_driver);
