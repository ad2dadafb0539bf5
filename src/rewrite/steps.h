/* For each mode, the records that one instruction yields and the values that they need. */
#pragma once

#include "rewrite/plan.h"

/* The enabled modes that have something to say about the instruction. */
uint32_t steps_modes(const struct config *config, const struct function *function, uint32_t index);

/* Appends the instruction's steps. Until the site is laid out, their words are capture numbers. */
void steps_add(struct planner *planner, const struct function *function, uint32_t index,
               uint32_t modes, struct site *site);

/* The number of the capture, which is added unless the site has it. Beyond SITE_MAX_CAPTURES
   they are only counted. */
unsigned site_capture(struct site *site, struct capture capture);

/* Whether the instruction gets a site for `nan_trace`, which steps_modes leaves out. */
bool steps_tests_for_nan(const struct config *config, const struct function *function,
                         uint32_t index);
