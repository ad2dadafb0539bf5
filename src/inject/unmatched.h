/* Tells the user of choices that chose nothing: filters, launches, CTAs and warps. */
#pragma once

#include "trace/launch.h"

/* For every launch. It is admitted if its kernel is selected and it lies in a region. */
void unmatched_see_launch(const struct trace_launch *launch, bool is_admitted, bool is_selected);

/* Whether the chosen CTAs and warps include one of the launch's. */
bool has_chosen_warps(const struct trace_launch *launch);

/* Warns, as the process ends. */
void unmatched_report(void);
