#pragma once

#include "rewrite/probe.h"

/* The probes that the options turn on. */
struct probe_set probes_choose(const struct probe_options *options);
