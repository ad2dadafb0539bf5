#pragma once

#include "config/config.h"
#include "rewrite/probe.h"

/* The probes that the settings ask for. The set refers to `config`. */
struct probe_set config_probes(const struct config *config);

/* Those of a light twin; see config_has_light_twins. */
struct probe_set config_light_probes(const struct config *config);
