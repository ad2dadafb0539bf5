/* The shared memory that a warpgroup's MMA reads, by the matrix descriptors of the PTX manual. */
#pragma once

#include "sass/decode.h"

enum matrix_name {
    MATRIX_A,
    MATRIX_B,
    MATRICES,
};

enum {
    MAX_MATRIX_CELLS = 1024,
};

/* The first of the two uniform registers that describe the matrix; REG_URZ if it is in registers,
   or the instruction only ends a group. */
sass_reg wgmma_descriptor(const struct sass_insn *insn, enum matrix_name name);

/* Lists the offset of each 16 bytes that the instruction reads of it. Returns how many. */
unsigned wgmma_cells(const struct sass_insn *insn, enum matrix_name name, uint64_t descriptor,
                     uint32_t offsets[MAX_MATRIX_CELLS]);
