/* The probe that tests the rewriter's model of the hardware. It sends nothing.
 *
 * The verifier shares that model, and the other probes use so few registers that a mistake in it
 * shows only by luck. This one takes every liberty that the model allows. It overwrites all that is
 * free, spills and overwrites live registers, and holds some warps back. If a free register has
 * changed by then, something else owns it, and the probe traps. */
#pragma once

#include "rewrite/probe_channel.h"

/* Scratch that has to be spilled, unless there is no stack. */
bool torture_find_scratch(const struct function *function, struct point point,
                          struct scratch *scratch, struct error *err);

/* A whole probe. `uniforms` are those that the probes could have taken, and have not. */
void torture_emit(struct probe_channel *channel, const struct function *function,
                  struct point point, const struct scratch *scratch, const struct regset *uniforms);
