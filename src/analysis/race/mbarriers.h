/* The phases of mbarriers, counted from their arrivals and from the bytes that they expect. */
#pragma once

#include "analysis/race/replay.h"

void mbarrier_init(const struct warp_step *step);
void mbarrier_arrive(const struct warp_step *step);
void mbarrier_arrive_after_copies(const struct warp_step *step);
void mbarrier_test(const struct warp_step *step);

/* False while a test that succeeded on the GPU would fail in the replay. If it `may_be_stale`, it
   also passes where it can have come before the last phase ended, and seen the one before. */
bool mbarriers_let_pass(const struct warp_step *step, bool may_be_stale);

/* Gives a transfer that reports to the mbarrier its agent and clock. False if there is none. */
bool mbarrier_start_transfer(const struct warp *warp, uint32_t address, struct access *access);

/* Counts the transfer as done. Those who wait for the phase come after it. */
void mbarrier_deliver(const struct warp *warp, uint32_t address, const struct access *access,
                      uint64_t bytes);
