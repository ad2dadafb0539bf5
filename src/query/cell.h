/* Text from a trace, made safe to show in a table or to open in a spreadsheet. */
#pragma once

#include "base/buffer.h"
#include "base/span.h"

/* Appends the text with its control characters spelled out. */
void cell_append_plain(struct span text, struct buffer *out);

/* How many characters cell_append_plain gives. */
size_t cell_width(struct span text);

/* Appends a CSV cell, quoted only if it must be. Text that a spreadsheet would run as a formula
   gets an apostrophe in front, unless `is_number`. */
void cell_append_csv(struct span text, bool is_number, struct buffer *out);
