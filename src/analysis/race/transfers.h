/* Work that goes on beside the warp that started it: cp.async, st.async, TMA and wgmma. */
#pragma once

#include "analysis/race/replay.h"

void copy_perform(const struct warp_step *step);
void remote_store_perform(const struct warp_step *step);
void bulk_copy_perform(const struct warp_step *step);

/* A tensor transfer has a `race_trace` record, and then a `tma_trace` one. */
void tensor_copy_prepare(const struct warp_step *step);
void tensor_copy_perform(const struct warp_step *step, const struct record_tma *tma);

/* cp.async and bulk copies share one scoreboard, and so one sequence of groups. */
void copies_commit(const struct warp_step *step);
void copies_wait(const struct warp_step *step);

/* Any instruction may wait for all groups, by naming their scoreboard. cuBLAS does it that way. */
void copies_wait_on_scoreboards(const struct warp_step *step);

void wgmma_perform(const struct warp_step *step);
void wgmma_wait(const struct warp_step *step);

/* Whether the clock has seen the end of an MMA that the warp issued after that step. */
bool wgmma_follows(const struct warp *warp, uint32_t step, const uint32_t *clock);

static inline void groups_commit(struct groups *groups)
{
    groups->ends[groups->committed++ % GROUP_HISTORY] = groups->issued;
}

/* Moves the agent's count past all groups but the latest `running`. */
static inline void groups_wait(const struct groups *groups, uint32_t running, uint32_t *count)
{
    if (groups->committed <= running)
        return;
    uint32_t end = groups->ends[(groups->committed - running - 1) % GROUP_HISTORY];
    *count = *count > end ? *count : end;
}
