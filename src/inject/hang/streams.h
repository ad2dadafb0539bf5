/* Whether work that the tracer cannot see may be running beside the traced kernels, for
 * `deadlock_detection`. Work that is queued behind a traced launch is not.
 *
 * This only takes notes. An event of our own in a stream could make kernels take turns that the
 * program has run side by side. */
#pragma once

#include "analysis/host_event.h"

/* Takes HOST_STREAM_EVENTS and HOST_TRANSFER_EVENTS, and ignores the others. It may call the
 * driver. */
void streams_follow(const struct host_event *event);

/* When a traced launch's first warp is heard, and after its last. */
void streams_begin_launch(uint64_t launch_id);
void streams_end_launch(uint64_t launch_id);

/* Names a stream to streams_adopt_launch. On the thread that uses it. */
uint64_t streams_key(uint64_t context, uint64_t stream);

/* Has a running launch that was taken for untraced work count as traced, until streams_end_launch.
   `may_overlap` if untraced work of its own stream may run beside it. */
void streams_adopt_launch(uint64_t key, uint64_t launch_id, bool may_overlap);

/* Without `asks_driver`, which can block, every stream that is in doubt counts. */
bool streams_may_run_untraced(bool asks_driver);
