/* Text from a trace, made safe to open in a spreadsheet. */
#pragma once

#include "base/span.h"

/* Appends a CSV cell, quoted only if it must be. Text that a spreadsheet would run as a formula
   gets an apostrophe in front, unless `is_number`. */
void cell_append_csv(struct span text, bool is_number, struct buffer *out);
