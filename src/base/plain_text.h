/* Text that cannot act on a terminal, whoever wrote the file that it came from. */
#pragma once

#include "base/span.h"

enum {
    PLAIN_TEXT_GROWTH = 7, /* no byte needs as much room */
};

/* Spells out each control character, such as ESC as \x1b. Those that JSON may hold raw are spelled
   as it would escape them, so JSON keeps its meaning. */
void plain_text_append(struct span text, struct buffer *out);

/* The same, but line breaks and tabs stay. */
void plain_text_append_lines(struct span text, struct buffer *out);

/* How many columns plain_text_append would fill. */
size_t plain_text_width(struct span text);
