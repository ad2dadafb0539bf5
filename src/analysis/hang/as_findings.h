/* Turns what is known of a launch that did not end into findings, as items of a JSON array. */
#pragma once

#include "base/span.h"
#include "trace/stop.h"

/* `document` is the tidy JSON of an explanation. */
void findings_put_hang(struct span document, struct stop stop, struct buffer *json);
void findings_put_fault(struct span document, struct stop stop, struct buffer *json);

/* For a launch that was stopped by a hang or a fault, and has no explanation. */
void findings_put_stop(struct stop stop, bool is_checked, struct buffer *json);

/* Of a launch that was only timed. */
void findings_put_stall(uint64_t seconds, bool has_ended, struct buffer *json);
