/* Under the checks: which launches get the deep twin, and in which of their blocks. */
#pragma once

#include "inject/hang/checked_launch.h"

/* Counts the launch's shape if it is new. */
struct depth depth_choose(const struct trace_launch *launch, bool can_be_deep);
