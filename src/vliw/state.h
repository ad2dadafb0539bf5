/* The state file: where a run ended, as JSON. See docs/reference/vliw.md. */
#pragma once

#include "vliw/machine.h"

/* Appends an entry to the list of the times that the machine came to rest. */
void vliw_state_note_rest(struct buffer *rests, const struct vliw_machine *machine);

void vliw_state_format(struct buffer *out, const struct vliw_machine *machine,
                       enum vliw_outcome outcome, const struct buffer *rests);
