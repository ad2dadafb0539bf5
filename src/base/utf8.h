/* Checks UTF-8. Not with iconv, whose modules small containers lack, nor with mbrtowc, which
   follows the locale. */
#pragma once

#include "base/span.h"

/* Of the character that a non-empty text starts with. 0 for anything else, such as an overlong form
   or a surrogate. */
size_t utf8_character_size(struct span text);

bool is_utf8(struct span text);

enum {
    UTF8_MOST_BYTES = 4,
};

/* How many bytes at the end begin a character that more bytes could complete. */
size_t utf8_unfinished_size(struct span text);
