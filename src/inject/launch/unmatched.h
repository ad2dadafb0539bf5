/* Tells the user of choices that chose nothing: filters, launches, CTAs and warps. */
#pragma once

#include "base/span.h"
#include "inject/process/session.h"

/* At a kernel's first launch. */
void unmatched_see_kernel(const char *mangled_name);

/* For every launch. It is admitted if its kernel is selected and it lies in a region. */
void unmatched_see_launch(const struct trace_launch *launch, bool is_admitted, bool is_selected);

/* Warns, as the process ends. */
void unmatched_report(void);

/* Likewise in the finisher, from the terminated names of the kernels that the process ran. */
void unmatched_report_for(struct span mangled_names);
