/* Computes the address of one of the program's accesses on the device. */
#pragma once

#include "sass/emit.h"

/* Adds the address and `more` to `pair`. Of a 32-bit address, only the low half is right. It
   overwrites `spare`. */
void probe_add_address(struct emitter *e, const struct sass_memory *memory, int32_t more,
                       sass_reg pair, sass_reg spare);
