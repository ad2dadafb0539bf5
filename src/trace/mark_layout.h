/* The contract between probes and the host: how a quiet twin's warps tell where they wait.
 *
 * Each place for a warp in the GPU has a *mark* in device memory. The host reads the marks only
 * when a launch runs for long. A warp that is moved to another place keeps its mark, which another
 * may then share. The count of holders shows that. */
#pragma once

#include "trace/channel_layout.h"

enum {
    MARK_SMS = 256,
    MARK_WARPS_PER_SM = 64,
    MARK_COUNT = MARK_SMS * MARK_WARPS_PER_SM,
    MARK_POLLS = 4,

    /* A mark's `wait` holds the waiting instruction's opcode_id plus one, and these. */
    MARK_INSTRUCTION_MASK = (1 << 24) - 1,
    MARK_POLLS_SHIFT = 24, /* how many of `polls` are in use */
    MARK_POLLS_MASK = 7,
    MARK_FIRST_IS_SHARED = 1 << 27, /* the other polls never are */
    MARK_MAY_GIVE_UP = 1 << 28,     /* the loop counts its tries or reads a clock */
    MARK_HAS_MORE_POLLS = 1 << 29,  /* than a mark holds */
    MARK_OTHERS_MAY_WORK = 1 << 30, /* the kernel has loops that absent lanes could be in */
};

struct mark {
    uint64_t holders;
    uint32_t route;
    uint32_t warp;
    uint32_t wait;         /* 0 while the warp runs */
    uint32_t absent_lanes; /* those that have not exited, and are not at the wait */
    uint32_t clock;        /* when its last wait ended */
    uint32_t unused;
    uint64_t polls[MARK_POLLS]; /* an address of each, the likeliest first */
};

enum {
    FIRST_MARK = CHANNEL_QUIET_BYTES, /* from the tickets */
    MARK_TABLE_BYTES = MARK_COUNT * sizeof(struct mark),
};

static inline unsigned mark_poll_count(const struct mark *mark)
{
    return mark->wait >> MARK_POLLS_SHIFT & MARK_POLLS_MASK;
}
