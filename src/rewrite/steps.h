/* For each mode, the records that one instruction yields and the values that they need. */
#pragma once

#include "rewrite/plan.h"

/* Appends the instruction's steps. Until the site is laid out, their words are capture numbers. */
void steps_add(struct planner *planner, const struct function *function, uint32_t index,
               uint32_t modes, struct site *site);

/* The number of the capture, which is added unless the site has it. Beyond SITE_MAX_CAPTURES
   they are only counted. */
unsigned site_capture(struct site *site, struct capture capture);
