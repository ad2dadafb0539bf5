/* Traces and messages spell strings as Python's repr() does, since kernels are written there. */
#pragma once

#include "base/buffer.h"

void vliw_spell_string(struct buffer *out, const char *text, size_t length);
