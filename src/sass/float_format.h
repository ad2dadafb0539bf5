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

/* A register whose contents are inferred has a set of *places*: four bits for each type, one for
   each byte that may hold the sign of such a number. */
enum float_type {
    FLOAT_TYPE_32,
    FLOAT_TYPE_64,
    FLOAT_TYPE_16,
    FLOAT_TYPE_BFLOAT,
    FLOAT_TYPE_E4M3,
    FLOAT_TYPE_E5M2,
    FLOAT_TYPES,
};

enum {
    PLACES_IN_BYTE_0 = 0x111111,
    PLACES_OF_32 = 0x8,
    PLACES_OF_64 = 0x80,
    PLACES_OF_16 = 0xa00,
    PLACES_OF_BFLOAT = 0xa000,
    PLACES_OF_E4M3 = 0xf0000,
    PLACES_OF_E5M2 = 0xf00000,
    ALL_PLACES = PLACES_OF_32 | PLACES_OF_64 | PLACES_OF_16 | PLACES_OF_BFLOAT | PLACES_OF_E4M3 |
                 PLACES_OF_E5M2,
};

enum float_type float_type_of(enum float_format format);

/* Tests all numbers of one type in a word at once: ((word & magnitudes) + bias) & signs has the
   sign bit of each that passes. All zeros if the type has no place. */
struct float_test {
    uint32_t magnitudes;
    uint32_t bias;
    uint32_t signs;
};

/* For the numbers that are of `class` or worse. */
struct float_test float_test_for(uint32_t places, enum float_type type, enum float_class class);

static inline uint32_t float_test_apply(struct float_test test, uint32_t word)
{
    return ((word & test.magnitudes) + test.bias) & test.signs;
}
