/* What two copies of the marks say of one launch. */
#pragma once

#include "analysis/analysis.h"
#include "inject/hang/mark_reader.h"
#include "rewrite/rewrite.h"

struct marked_launch {
    struct marked_waits waits; /* those that did not move between the copies */
    ARRAY(uint64_t) polled;    /* the global addresses that they read */
    size_t warp_count;         /* of all that are running or waiting */
    bool is_stuck;             /* they all wait, and none may give up */
    const char *doubt;         /* what may yet end such a wait, although no mark shows it */
};

void marked_launch_judge(struct marked_launch *launch, struct mark_copies copies, uint32_t route,
                         const struct twin_code *code);
void marked_launch_free(struct marked_launch *launch);

/* How many warps hold a mark. SIZE_MAX if some share one. */
size_t marks_count_holders(const struct mark *marks);
