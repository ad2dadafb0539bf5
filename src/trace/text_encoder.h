/* Records as blocks of text. See docs/reference/formats.md. */
#pragma once

#include "base/buffer.h"
#include "trace/record.h"

/* Appends one block, with the blank line that ends it. `sass` may be NULL. Where `active_mask` is
   0, as in older traces, the lanes with an address other than 0 count as active. */
void text_append_record(const struct record *record, const char *sass, struct buffer *out);
