/* Draws a run as a timeline: a track for each port of each core, and one for each variable. */
#pragma once

#include "viewer/chrome.h"
#include "vliw/machine.h"
#include "vliw/variables.h"

struct vliw_tracer {
    struct chrome_trace *trace;
    const struct vliw_variables *variables;
    size_t core_count;

    uint64_t *written;              /* a bit for each variable; all clear between bundles */
    struct vliw_slot_label *labels; /* a cache: even an unrolled kernel has few distinct slots */
    struct buffer text;
};

/* The events that start a trace. */
void vliw_trace_tracks(struct chrome_trace *trace, size_t core_count,
                       const struct vliw_variables *variables);

/* From now on each bundle that the machine executes adds its events. Failures stick in `trace`. */
bool vliw_tracer_attach(struct vliw_tracer *tracer, struct vliw_machine *machine,
                        const struct vliw_variables *variables, struct chrome_trace *trace);

void vliw_tracer_free(struct vliw_tracer *tracer);
