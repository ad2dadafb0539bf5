/* Which accesses go to a block that their own threads got from malloc.
 *
 * Neither malloc nor free is traced, so the pointer is followed through the code. Two such accesses
 * with a call between them are to different blocks, even if the address is the same. */
#pragma once

#include "analysis/race/program.h"

/* Sets `allocates`, `owns` and `hands_on` for the pointers that calls return. False if memory runs
   out. */
bool heap_follow_calls(struct program *program);

/* Once `sources` are known, sets `owns` for pointers that are handed on within a cluster. */
bool heap_follow_loads(struct program *program);
