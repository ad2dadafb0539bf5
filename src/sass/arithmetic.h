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
    ROOT_TEST_DISTANCE = 16, /* instructions; see sass_tests_root_range */
};

/* Zeros, immediates and constants are not among the inputs. */
struct float_result {
    struct float_operand output;
    unsigned input_count;
    struct float_operand inputs[FLOAT_MAX_INPUTS];
    bool expects_infinity; /* as from an infinite immediate, so only a NaN can be born */
    /* An input that lies among the kernel's parameters: where its exponent is in bank 0, or 0. */
    uint16_t parameter;
    enum float_format parameter_format;
};

/* Returns how many results there are: two for packed halves or floats. There are none for an
   instruction that cannot overflow, that only makes a constant, that is an MMA, or that writes a
   uniform register. An FSEL has one if it may choose a NaN or an infinity. */
unsigned sass_float_results(const struct sass_insn *insn,
                            struct float_result results[FLOAT_MAX_RESULTS]);

/* Whether a sum or product with a constant is a NaN, an infinity or finite just as its input is. */
bool sass_keeps_class(const struct sass_insn *insn);

/* The places (see float_format.h) of the numbers that the instruction computes, in the last
   register of each. 0 if it computes none, or only moves or chooses them. */
uint32_t sass_float_places(const struct sass_insn *insn);

/* The class of an immediate that is the usual NaN or infinity of a float, or of a double's upper
   half. It sets `*format` to say which. */
enum float_class sass_special_immediate(uint32_t value, enum float_format *format);

/* sqrtf computes a reciprocal root, and beside it tests its argument's range. For 0 it then takes
   another path, and discards the infinity. */
bool sass_tests_root_range(const struct sass_insn *insn, const struct sass_insn *root);
