/* Text from a trace, made safe to show in a table or to open in a spreadsheet. */
#pragma once

#include "base/plain_text.h"

/* Appends the text with its control characters spelled out. */
static inline void cell_append_plain(struct span text, struct buffer *out)
{
    plain_text_append(text, out);
}

/* How many characters cell_append_plain gives. */
static inline size_t cell_width(struct span text)
{
    return plain_text_width(text);
}

/* Appends a CSV cell, quoted only if it must be. Text that a spreadsheet would run as a formula
   gets an apostrophe in front, unless `is_number`. */
void cell_append_csv(struct span text, bool is_number, struct buffer *out);
