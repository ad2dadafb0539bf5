#include "sass/float_format.h"

#include <math.h>
#include <string.h>

struct float_masks float_masks_of(enum float_format format)
{
    static const struct float_masks masks[] = {
        [FLOAT_32] = {0x7fffffff, 0x7f800000},       [FLOAT_64] = {0x7fffffff, 0x7ff00000},
        [FLOAT_64_HIGH] = {0x7fffffff, 0x7ff00000},  [FLOAT_16_LOW] = {0x7fff, 0x7c00},
        [FLOAT_16_HIGH] = {0x7fff0000, 0x7c000000},  [BFLOAT_16_LOW] = {0x7fff, 0x7f80},
        [BFLOAT_16_HIGH] = {0x7fff0000, 0x7f800000},
    };
    return masks[format];
}

enum float_class float_classify(enum float_format format, uint32_t word)
{
    struct float_masks masks = float_masks_of(format);
    uint32_t magnitude = word & masks.magnitude;
    if (magnitude < masks.infinity)
        return FLOAT_FINITE;
    return magnitude == masks.infinity ? FLOAT_INFINITE : FLOAT_NAN;
}

static double single_value(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Moving a half's exponent and mantissa to a float's places gives its value, but for the bias. */
static double half_value(uint32_t bits)
{
    static const double bias_ratio = 0x1p112;
    enum float_class class = float_classify(FLOAT_16_LOW, bits);
    double magnitude = single_value((bits & 0x7fff) << 13) * bias_ratio;
    if (class != FLOAT_FINITE)
        magnitude = class == FLOAT_NAN ? NAN : INFINITY;
    return bits & 0x8000 ? -magnitude : magnitude;
}

double float_value(enum float_format format, uint32_t word, uint32_t low_word)
{
    uint64_t bits = (uint64_t)word << 32 | (format == FLOAT_64 ? low_word : 0);
    double value;
    switch (format) {
    case FLOAT_32:
        return single_value(word);
    case FLOAT_16_LOW:
        return half_value(word);
    case FLOAT_16_HIGH:
        return half_value(word >> 16);
    case BFLOAT_16_LOW:
        return single_value(word << 16);
    case BFLOAT_16_HIGH:
        return single_value(word & 0xffff0000);
    default:
        memcpy(&value, &bits, sizeof value);
        return value;
    }
}

struct float_test float_test_for(uint32_t places, enum float_type type, enum float_class class)
{
    static const struct {
        unsigned bytes;
        uint32_t least[FLOAT_NAN + 1]; /* the smallest magnitude of each class */
    } types[] = {
        [FLOAT_TYPE_32] = {4, {0, 0x7f800000, 0x7f800001}},
        [FLOAT_TYPE_64] = {4, {0, 0x7ff00000, 0x7ff00001}},
        [FLOAT_TYPE_16] = {2, {0, 0x7c00, 0x7c01}},
        [FLOAT_TYPE_BFLOAT] = {2, {0, 0x7f80, 0x7f81}},
        [FLOAT_TYPE_E4M3] = {1, {0, 0x7f, 0x7f}},
        [FLOAT_TYPE_E5M2] = {1, {0, 0x7c, 0x7d}},
    };
    unsigned bytes = types[type].bytes;
    uint32_t sign = UINT32_C(1) << (8 * bytes - 1);
    struct float_test test = {0};
    for (unsigned first = 0; first < sizeof places; first += bytes) {
        if (!(places >> (4 * type + first + bytes - 1) & 1))
            continue;
        test.magnitudes |= (sign - 1) << 8 * first;
        test.bias |= (sign - types[type].least[class]) << 8 * first;
        test.signs |= sign << 8 * first;
    }
    return test;
}

enum float_type float_type_of(enum float_format format)
{
    static const enum float_type types[] = {
        [FLOAT_32] = FLOAT_TYPE_32,           [FLOAT_64] = FLOAT_TYPE_64,
        [FLOAT_64_HIGH] = FLOAT_TYPE_64,      [FLOAT_16_LOW] = FLOAT_TYPE_16,
        [FLOAT_16_HIGH] = FLOAT_TYPE_16,      [BFLOAT_16_LOW] = FLOAT_TYPE_BFLOAT,
        [BFLOAT_16_HIGH] = FLOAT_TYPE_BFLOAT,
    };
    return types[format];
}
