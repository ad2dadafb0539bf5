/* Where a tensor copy keeps its arguments, all of which are in uniform registers. */
#pragma once

#include "sass/decode.h"

struct sass_tma {
    bool is_load;
    bool is_im2col; /* with Blackwell's .W and .W128 */
    bool is_multicast;
    bool is_gather; /* or scatter: the rank is 2, and the coordinates are a column and four rows */
    uint8_t rank;
    sass_reg descriptor; /* a pair: the tensor map's address */
    sass_reg shared;
    sass_reg barrier;     /* URZ if there is none */
    sass_reg coordinates; /* the first of `rank` */
    sass_reg multicast;   /* URZ if there is none; the mask of blocks is in its upper 16 bits */
};

/* False unless the instruction is UTMALDG, UTMASTG or UTMAREDG. */
bool sass_tma_operands(const struct sass_insn *insn, struct sass_tma *tma);
