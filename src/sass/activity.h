/* What an instruction means on a timeline: a kind of wait, work for another unit, or a mark. */
#pragma once

#include "sass/decode.h"

enum sass_activity {
    ACTIVITY_NONE,
    ACTIVITY_BARRIER,
    ACTIVITY_CLUSTER_BARRIER,
    /* The warp stalls where the result is used, not at the instruction, and may then try again. */
    ACTIVITY_MBARRIER,
    ACTIVITY_MMA_WAIT,
    ACTIVITY_COPY_WAIT,
    ACTIVITY_GRID_WAIT,
    ACTIVITY_FENCE,
    ACTIVITY_SLEEP,
    ACTIVITY_TMA,
    ACTIVITY_MMA,
    ACTIVITY_CLOCK,
    ACTIVITY_COUNT,
};

enum sass_activity sass_activity(const struct sass_insn *insn);

static inline bool activity_is_wait(enum sass_activity activity)
{
    return activity >= ACTIVITY_BARRIER && activity <= ACTIVITY_SLEEP;
}
