#pragma once

#include "base/span.h"

/* The first word of an instruction's text after any guard, with its modifiers: "LDG.E.64". */
static inline struct span mnemonic_in(struct span sass)
{
    if (span_take(&sass, "@"))
        span_take_through(&sass, " ");
    sass = span_trim(sass);
    size_t length = 0;
    while (length < sass.size && sass.text[length] != ' ' && sass.text[length] != ';')
        length++;
    return (struct span){sass.text, length};
}
