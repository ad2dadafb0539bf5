/* Tells from a trace's records that it ended early, where no manifest says so. That takes a trace
   of every instruction, in which each warp ends with an EXIT. */
#pragma once

#include "query/warp_summary.h"
#include "trace/read/decode.h"

/* Start from all zeros. */
struct warp_endings {
    struct metadata metadata;
    bool has_metadata;
    bool can_tell;
    uint64_t record_count;
    struct warp_census census;
};

/* Notes the current entry of a reader that has `as_stored` set. */
void warp_endings_add(struct warp_endings *endings, struct trace_reader *reader);

enum trace_ending {
    ENDING_UNSUSPECTED,
    ENDING_DOUBTFUL, /* it lacks the same warps as one that --ctas or --warps narrowed */
    ENDING_EARLY,
};

/* Explains any but the first in `evidence`. */
enum trace_ending warp_endings_judge(const struct warp_endings *endings, struct error *evidence);
void warp_endings_free(struct warp_endings *endings);
