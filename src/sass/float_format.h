/* How floating-point numbers lie in a register. */
#pragma once

#include <stdint.h>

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

/* A number is infinite if its `magnitude` bits equal `infinity`, and a NaN if they exceed it. */
struct float_masks {
    uint32_t magnitude;
    uint32_t infinity;
};

struct float_masks float_masks_of(enum float_format format);
enum float_class float_classify(enum float_format format, uint32_t word);

/* `low_word` is the first register of a FLOAT_64, and is otherwise ignored. */
double float_value(enum float_format format, uint32_t word, uint32_t low_word);
