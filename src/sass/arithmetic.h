/* The numbers that a floating-point instruction reads and writes, for telling where a NaN or an
   infinity is born. */
#pragma once

#include "sass/decode.h"

enum float_format {
    FLOAT_32,
    FLOAT_64,
    FLOAT_64_HIGH, /* a register that holds only the upper half of a double */
    FLOAT_16_LOW,
    FLOAT_16_HIGH,
    BFLOAT_16_LOW,
    BFLOAT_16_HIGH,
};

/* In rising order of harm. */
enum float_class {
    FLOAT_FINITE,
    FLOAT_INFINITE,
    FLOAT_NAN,
};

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

/* A number is infinite if its `magnitude` bits equal `infinity`, and a NaN if they exceed it. */
struct float_masks {
    uint32_t magnitude;
    uint32_t infinity;
};

struct float_masks float_masks_of(enum float_format format);
enum float_class float_classify(enum float_format format, uint32_t word);

/* `low_word` is the first register of a FLOAT_64, and is otherwise ignored. */
double float_value(enum float_format format, uint32_t word, uint32_t low_word);
