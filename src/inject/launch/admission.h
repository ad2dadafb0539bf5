/* Decides whether a GPU's kernels may be traced. One that the probes have never been run on must
 * first pass the self-test, in another process, so that a fault cannot touch the program. */
#pragma once

#include "inject/kernel/kernel.h"

bool admit_device(const struct device *device, struct error *err);
