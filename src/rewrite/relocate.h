/* Lays out a function's new code:
 *
 *   landing pads   one branch for each original instruction, to its copy, so that jump tables,
 *                  return addresses and function pointers all stay valid
 *   prologue       in a kernel
 *   the copy       with probes inline
 *   detours        the parts of probes that seldom run
 *   routines       that the probes call
 *   a plain copy   if some warps are left out. All its offsets are relative, so it is unchanged
 */
#pragma once

#include "rewrite/plan.h"
#include "rewrite/probe_channel.h"
#include "rewrite/relocated.h"

/* `channel` gives the settings; its emitter and routines are made here. */
bool relocate(const struct function *function, struct planner *planner,
              struct probe_channel channel, struct relocated *result, struct error *err);
void relocated_free(struct relocated *result);
