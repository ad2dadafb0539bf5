/* Reads decimal numbers eight digits at a time. Sixteen bytes past them must be readable. */
#pragma once

#include "base/digits.h"
#include "base/span.h"

/* Eight bytes of text, each less '0', the first lowest. */
static INLINED uint64_t decimal_load(const char *at)
{
    uint64_t bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes ^ EACH_BYTE('0');
}

/* The top bit of the first byte that is no digit, and maybe of later ones. */
static INLINED uint64_t decimal_strays(uint64_t digits)
{
    return (digits | (digits + EACH_BYTE(0x80 - 10))) & EACH_BYTE(0x80);
}

/* One multiplication joins all the pairs, the next the fours, and the last the halves. */
static INLINED uint64_t decimal_join(uint64_t digits)
{
    digits = (digits * (10 * 0x100 + 1)) >> 8 & UINT64_C(0x00ff00ff00ff00ff);
    digits = (digits * (100 * 0x10000 + 1)) >> 16 & UINT64_C(0x0000ffff0000ffff);
    return (digits * (10000 * UINT64_C(0x100000000) + 1)) >> 32;
}

/* False unless that many bytes, from 1 to 16, are digits. */
static INLINED bool decimal_of_length(const char *at, size_t length, uint64_t *number)
{
    if (length > 16)
        return false;
    uint64_t first = decimal_load(at) << (-8 * length & 63);
    *number = decimal_join(first);
    if (length <= 8)
        return !decimal_strays(first);
    uint64_t last = decimal_load(at + length - 8);
    *number = *number * EIGHT_DIGITS + decimal_join(last);
    return !(decimal_strays(first) | decimal_strays(last));
}

/* Returns the end of the digits, or NULL if there are none or they overflow. */
static INLINED const char *decimal_take(const char *at, uint64_t *number)
{
    static const uint32_t powers[] = {1,      10,      100,      1000,        10000,
                                      100000, 1000000, 10000000, EIGHT_DIGITS};
    if (!is_digit(*at))
        return NULL;
    *number = 0;
    do {
        uint64_t digits = decimal_load(at);
        uint64_t strays = decimal_strays(digits);
        unsigned count = strays ? (unsigned)__builtin_ctzll(strays) / 8 : 8;
        if (__builtin_mul_overflow(*number, powers[count], number) ||
            __builtin_add_overflow(*number, decimal_join(digits << (-8 * count & 63)), number))
            return NULL;
        at += count;
    } while (is_digit(*at));
    return at;
}
