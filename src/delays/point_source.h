#pragma once

#include "probes/delay/settings.h"

/* Looks through the cubins that the tracer dumped in `folder`, and appends a line "FILE:LINE" for
   the point, then one for each call that it was inlined at. Nothing if no cubin tells. */
void point_source_find(const char *folder, const struct delay_entry *entry, uint32_t pc,
                       struct buffer *lines);
