/* Tells the user of choices that chose nothing: filters, launches, CTAs and warps. */
#pragma once

#include "base/span.h"
#include "inject/process/session.h"

/* At a kernel's first launch. */
void unmatched_see_kernel(const char *mangled_name);

/* For every launch. It is admitted if its kernel is selected and it lies in a region. */
void unmatched_see_launch(const struct trace_launch *launch, bool is_admitted, bool is_selected);

/* Whether the chosen CTAs and warps include one of the launch's. */
static inline bool has_chosen_warps(const struct trace_launch *launch)
{
    const struct config *config = session_config();
    return config->ctas.first < (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2] &&
           config->warps.first < launch_warps_per_cta(launch);
}

/* Warns, as the process ends. */
void unmatched_report(void);

/* For the finisher of one that could not: the kernels that it ran, each with its terminator. */
void unmatched_report_for(struct span mangled_names);
