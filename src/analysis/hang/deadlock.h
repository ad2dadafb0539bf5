/* The parts of `deadlock_detection`: deadlock.c follows the records and groups the warps,
   deadlock_causes.c tells what each group waits on, and warp_status.c gives CUTracer's report. */
#pragma once

#include "analysis/hang/explanation.h"
#include "analysis/hang/sync_history.h"

/* A load, an atomic or a test of an mbarrier, as its first lane saw it. */
struct poll {
    uint64_t step; /* how many the warp had taken by then */
    struct location location;
    uint64_t value; /* the parity, for an mbarrier */
    uint32_t opcode_id;
    bool is_mbarrier;
};

enum {
    POLLS_KEPT = 32,
};

struct deadlock {
    struct warp_paths paths;
    struct sync_history history;
};

void explain_barrier(struct explanation *out, const struct sync_history *history,
                     const struct warp_path *path);
void explain_mbarrier(struct explanation *out, const struct sync_history *history,
                      const struct poll *poll);
void explain_polled_word(struct explanation *out, const struct sync_history *history,
                         const struct poll *poll, bool has_said_place);
void explain_marked_wait(struct explanation *out, const struct marked_wait *wait, bool is_mbarrier);

struct warp_counts {
    uint64_t looping;
    uint64_t barrier;
    uint64_t progressing;
};

/* Appends CUTracer's warp status, as text for the log or as a line of JSON. `now` is in the clock
   of the records' timestamps. */
bool warp_status_write(struct deadlock *deadlock, uint64_t now, bool as_text, struct buffer *out,
                       struct warp_counts *counts, struct error *err);
