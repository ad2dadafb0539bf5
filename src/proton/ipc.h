/* Instructions per cycle: the tracer's counts over Proton's timings. Each function appends CSV. */
#pragma once

#include "base/messages.h"
#include "proton/histogram_csv.h"
#include "proton/launch_log.h"
#include "proton/proton_trace.h"

void ipc_append_events(const struct proton_trace *trace, struct buffer *csv);
void ipc_append_totals(const struct dictionary *totals, struct buffer *csv);

/* Pairs each warp's k-th event in time with its region k. Reorders the events. */
bool ipc_append_merged(struct proton_trace *trace, const struct dictionary *totals,
                       const struct logged_launch *launch, struct buffer *csv,
                       struct messages *warnings, struct error *err);
