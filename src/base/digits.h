/* Number formatting for the record encoders, many times quicker than printf.
 *
 * Each function writes at `at` and returns the end of its text. It may scribble on up to
 * DIGITS_SLACK bytes past that end. */
#pragma once

#include <stdint.h>
#include <string.h>

/* Only when inlined do the lengths of literal keys become constants. */
#define INLINED inline __attribute__((always_inline))

#define EIGHT_DIGITS UINT32_C(100000000)
#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

enum {
    DIGITS_SLACK = 8,
};

static INLINED char *put_bytes(char *at, const void *bytes, size_t count)
{
    memcpy(at, bytes, count);
    return at + count;
}

/* With a literal, this compiles to a few stores. */
static INLINED char *put_text(char *at, const char *text)
{
    return put_bytes(at, text, strlen(text));
}

/* The eight digits of a value below 10^8, one in each byte, the first lowest. The value is halved
   three times, and each multiplication divides all of the parts at once. */
static inline uint64_t spread_decimal(uint32_t value)
{
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & UINT64_C(0x0000007f0000007f);
    uint64_t pairs = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = (pairs * 103 >> 10) & UINT64_C(0x000f000f000f000f);
    return tens | (pairs - tens * 10) << 8;
}

/* The same for the eight hex digits of any value. */
static inline uint64_t spread_hex(uint32_t value)
{
    uint64_t digits = value;
    digits = (digits | digits << 16) & UINT64_C(0x0000ffff0000ffff);
    digits = (digits | digits << 8) & UINT64_C(0x00ff00ff00ff00ff);
    digits = (digits | digits << 4) & EACH_BYTE(0x0f);
    uint64_t letters = (digits + EACH_BYTE(6)) >> 4 & EACH_BYTE(1);
    return __builtin_bswap64(digits + letters * ('a' - '0' - 10));
}

static INLINED char *put_padded(char *at, uint64_t digits)
{
    digits += EACH_BYTE('0');
    return put_bytes(at, &digits, sizeof digits);
}

static INLINED char *put_unpadded(char *at, uint64_t digits)
{
    unsigned zeros = (unsigned)__builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
    return put_padded(at, digits >> zeros * 8) - zeros;
}

static INLINED char *put_below_100(char *at, uint32_t value)
{
    uint32_t tens = value / 10;
    *at = (char)('0' + tens);
    at += tens != 0;
    *at = (char)('0' + value - tens * 10);
    return at + 1;
}

static INLINED char *put_u32(char *at, uint32_t value)
{
    if (value < 100)
        return put_below_100(at, value);
    if (value < EIGHT_DIGITS)
        return put_unpadded(at, spread_decimal(value));
    at = put_below_100(at, value / EIGHT_DIGITS);
    return put_padded(at, spread_decimal(value % EIGHT_DIGITS));
}

static INLINED char *put_u64(char *at, uint64_t value)
{
    if (value < EIGHT_DIGITS)
        return put_unpadded(at, spread_decimal((uint32_t)value));
    uint64_t high = value / EIGHT_DIGITS;
    if (high < EIGHT_DIGITS) {
        at = put_unpadded(at, spread_decimal((uint32_t)high));
    } else {
        at = put_unpadded(at, spread_decimal((uint32_t)(high / EIGHT_DIGITS)));
        at = put_padded(at, spread_decimal(high % EIGHT_DIGITS));
    }
    return put_padded(at, spread_decimal(value % EIGHT_DIGITS));
}

/* "0x%x", "0x%08x" and "0x%016lx". */
static INLINED char *put_hex(char *at, uint64_t value)
{
    at = put_text(at, "0x");
    if (value <= UINT32_MAX)
        return put_unpadded(at, spread_hex((uint32_t)value));
    at = put_unpadded(at, spread_hex((uint32_t)(value >> 32)));
    return put_padded(at, spread_hex((uint32_t)value));
}

static INLINED char *put_hex8(char *at, uint32_t value)
{
    return put_padded(put_text(at, "0x"), spread_hex(value));
}

static INLINED char *put_hex16(char *at, uint64_t value)
{
    return put_padded(put_hex8(at, (uint32_t)(value >> 32)), spread_hex((uint32_t)value));
}

/* "x,y,z". */
static INLINED char *put_triple(char *at, const uint32_t values[3])
{
    at = put_text(put_u32(at, values[0]), ",");
    at = put_text(put_u32(at, values[1]), ",");
    return put_u32(at, values[2]);
}
