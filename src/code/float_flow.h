/* Infers which floating-point numbers a function stores, since a store does not say. It follows
   each register from the instruction that computes it, through moves and memory. */
#pragma once

#include "base/array.h"
#include "code/function.h"
#include "sass/float_format.h"
#include "trace/record.h"

enum {
    MAX_STORED_REGISTERS = 8,
};

struct stored_floats {
    uint32_t index; /* of the instruction */
    uint32_t facts; /* enum stored_fact */
    uint32_t mma;   /* the index of the last MMA that the numbers may depend on, plus one; or 0 */
    unsigned count;
    sass_reg registers[MAX_STORED_REGISTERS];
    uint32_t places[MAX_STORED_REGISTERS];
};

ARRAY_TYPE(stored_floats_list, struct stored_floats);

/* Whether the instruction is an FSEL of an infinity that the program asks for, and not one that a
   library function returns at a pole or for an overflow. */
bool float_flow_chooses_mask(const struct function *function, uint32_t index);

/* Lists, in order, the stores by which computed numbers may leave the kernel. Those to shared
   memory count if the function copies from there to global memory. `function` is analysed. */
bool float_flow_find_stores(const struct function *function, struct stored_floats_list *stores,
                            struct error *err);
