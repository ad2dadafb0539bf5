/* Finds a kernel's launches in the main log. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

/* Start from all zeros. All but `count` is of the first launch. */
struct logged_launch {
    uint64_t count;
    uint64_t warps_per_cta;
    struct buffer kernel_name; /* empty if the log does not give it */
};

/* Finding none is no failure. */
bool launch_log_find(const char *path, uint64_t checksum, struct logged_launch *launch,
                     struct error *err);
