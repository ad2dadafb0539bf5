/* One 128-bit instruction, and the fields that every instruction has. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    SASS_WORD_BYTES = 16,
    SASS_SCOREBOARDS = 6,
    SASS_NO_SCOREBOARD = 7,
    SASS_MAX_STALL = 15,
};

struct sass_word {
    uint64_t low;
    uint64_t high;
};

/* Bit 0 is the lowest bit of `low`. A field is at most 64 bits wide. */
struct sass_field {
    uint8_t first;
    uint8_t width;
};

#define SASS_FIELD(first, width) ((struct sass_field){first, width})
#define SASS_OPCODE SASS_FIELD(0, 12)
#define SASS_GUARD SASS_FIELD(12, 4)
#define SASS_STALL SASS_FIELD(105, 4)
#define SASS_KEEP_ISSUING SASS_FIELD(109, 1)
#define SASS_WRITE_SCOREBOARD SASS_FIELD(110, 3)
#define SASS_READ_SCOREBOARD SASS_FIELD(113, 3)
#define SASS_WAIT_MASK SASS_FIELD(116, 6)
#define SASS_REUSE SASS_FIELD(122, 4)

__extension__ typedef unsigned __int128 sass_bits;

static inline uint64_t sass_get(struct sass_word word, struct sass_field field)
{
    sass_bits bits = (sass_bits)word.high << 64 | word.low;
    return (uint64_t)(bits >> field.first) & UINT64_MAX >> (64 - field.width);
}

static inline bool sass_bit(struct sass_word word, unsigned bit)
{
    return (bit < 64 ? word.low >> bit : word.high >> (bit - 64)) & 1;
}

static inline int64_t sass_get_signed(struct sass_word word, struct sass_field field)
{
    uint64_t sign = UINT64_C(1) << (field.width - 1);
    return (int64_t)((sass_get(word, field) ^ sign) - sign);
}

static inline void sass_set(struct sass_word *word, struct sass_field field, uint64_t value)
{
    sass_bits mask = (sass_bits)(UINT64_MAX >> (64 - field.width)) << field.first;
    sass_bits bits = (sass_bits)word->high << 64 | word->low;
    bits = (bits & ~mask) | ((sass_bits)value << field.first & mask);
    word->low = (uint64_t)bits;
    word->high = (uint64_t)(bits >> 64);
}
