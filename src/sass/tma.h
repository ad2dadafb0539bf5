/* Where a tensor copy keeps its arguments, all of which are in uniform registers. */
#pragma once

#include "sass/decode.h"

struct sass_tma {
    bool is_load;
    bool is_im2col;
    bool is_multicast;
    uint8_t rank;
    sass_reg descriptor; /* a pair: the tensor map's address */
    sass_reg shared;
    sass_reg barrier;     /* URZ if there is none */
    sass_reg coordinates; /* the first of `rank` */
    sass_reg multicast;   /* URZ if there is none; the mask of blocks is in its upper 16 bits */
};

/* False unless the instruction is UTMALDG, UTMASTG or UTMAREDG. */
bool sass_tma_operands(const struct sass_insn *insn, struct sass_tma *tma);
