/* Computes the address of one of the program's accesses on the device. */
#pragma once

#include "sass/emit.h"

/* Returns the pair that holds it: the program's own if that has it all, or else `pair`. A 32-bit
   address gets a zero on top. It may overwrite `spare`. */
sass_reg probe_emit_address(struct emitter *e, const struct sass_memory *memory, sass_reg pair,
                            sass_reg spare);
