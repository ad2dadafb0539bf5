/* Plain text from the decoder's facts alone: like nvdisasm's, but with no modifiers, and with
   every immediate in hexadecimal. */
#pragma once

#include "base/buffer.h"
#include "sass/decode.h"

/* Appends, for example, "@!P0 LDG R5, desc[UR6][R2.64] ;". `address` is the instruction's own. */
void sass_print(const struct sass_insn *insn, uint64_t address, struct buffer *text);

void sass_print_register(sass_reg reg, struct buffer *text);
