#include "trace/names.h"

#include <stddef.h>

const char *const cluster_source_names[] = {
    "unknown",
    "launch_attribute",
    "required_function_attribute",
    NULL,
};

const char *const cluster_attribution_names[] = {
    "supported",
    "unsupported_arch",
    "unavailable",
    NULL,
};
