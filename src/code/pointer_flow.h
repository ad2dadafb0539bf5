/* Infers which of a kernel's parameters the address of each global access came from.
 *
 * It follows the upper half of each 8-byte parameter through moves and sums. The code does not say
 * which term of a sum is the pointer, so that is left to a launch, whose values show it. */
#pragma once

#include "code/function.h"

enum {
    MAX_POINTER_TERMS = 4,
};

/* The parameters that are terms of an address on every path to it. */
struct pointer_terms {
    uint16_t count;
    uint16_t offsets[MAX_POINTER_TERMS]; /* from the first parameter, in rising order */
};

/* The instruction's operand that takes a 64-bit address of global memory, or a generic one. */
bool pointer_flow_access(const struct sass_insn *insn, struct sass_memory *memory);

/* The bytes that such an access surely touches: `size` of them, and aligned to that, at its address
   with the bits of `flip` inverted. */
struct reach {
    uint32_t size;
    uint32_t flip;
};

struct reach pointer_flow_reach(const struct sass_insn *insn, const struct sass_memory *memory);

/* One for each instruction, with no terms where there is no such access. `function` is analysed.
   The caller frees the result, which is NULL if memory ran out. */
struct pointer_terms *pointer_flow_solve(const struct function *function);
