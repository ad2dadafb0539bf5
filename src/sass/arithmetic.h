/* The numbers that a floating-point instruction reads and writes, for finding the instruction that
   first makes a NaN or an infinity. */
#pragma once

#include "sass/decode.h"
#include "sass/float_format.h"

/* `reg` holds the exponent, so it is the second register of a double. */
struct float_operand {
    sass_reg reg;
    enum float_format format;
};

enum {
    FLOAT_MAX_INPUTS = 3,
    FLOAT_MAX_RESULTS = 2,
};

/* Zeros, immediates and constants are not among the inputs. */
struct float_result {
    struct float_operand output;
    unsigned input_count;
    struct float_operand inputs[FLOAT_MAX_INPUTS];
};

/* Returns how many results there are: two for packed halves or floats. There are none for an
   instruction that cannot overflow, that only makes a constant, that is an MMA, or that writes a
   uniform register. */
unsigned sass_float_results(const struct sass_insn *insn,
                            struct float_result results[FLOAT_MAX_RESULTS]);
