/* Registers of all four files share one numbering, so that one bitset can hold any of them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef uint16_t sass_reg;

enum {
    REG_R0 = 0,
    REG_STACK_POINTER = 1,
    REG_RZ = 255,
    REG_UR0 = 256,
    REG_URZ = 351, /* whatever number the architecture encodes it as */
    REG_P0 = 352,
    REG_PT = 359,
    REG_UP0 = 360,
    REG_UPT = 367,
    REG_END = 368,
    REGSET_WORDS = 6,
    REGSET_GENERAL_WORDS = 4, /* the first, which hold R0 to RZ */
};

static inline bool reg_is_general(sass_reg reg)
{
    return reg <= REG_RZ;
}

static inline bool reg_is_uniform(sass_reg reg)
{
    return reg >= REG_UR0 && reg <= REG_URZ;
}

static inline bool reg_is_predicate(sass_reg reg)
{
    return reg >= REG_P0 && reg <= REG_PT;
}

static inline bool reg_is_uniform_predicate(sass_reg reg)
{
    return reg >= REG_UP0 && reg <= REG_UPT;
}

/* RZ, URZ, PT and UPT hold no state, and the decoder puts them in no set. */
static inline bool reg_is_constant(sass_reg reg)
{
    return reg == REG_RZ || reg == REG_URZ || reg == REG_PT || reg == REG_UPT;
}

struct regset {
    uint64_t words[REGSET_WORDS];
};

static inline bool regset_has(const struct regset *set, sass_reg reg)
{
    return set->words[reg / 64] >> (reg % 64) & 1;
}

static inline void regset_insert(struct regset *set, sass_reg reg)
{
    set->words[reg / 64] |= UINT64_C(1) << (reg % 64);
}

static inline void regset_erase(struct regset *set, sass_reg reg)
{
    set->words[reg / 64] &= ~(UINT64_C(1) << (reg % 64));
}

/* Returns whether `set` grew. */
static inline bool regset_add(struct regset *set, const struct regset *other)
{
    uint64_t added = 0;
    for (int i = 0; i < REGSET_WORDS; i++) {
        added |= other->words[i] & ~set->words[i];
        set->words[i] |= other->words[i];
    }
    return added != 0;
}

static inline void regset_remove(struct regset *set, const struct regset *other)
{
    for (int i = 0; i < REGSET_WORDS; i++)
        set->words[i] &= ~other->words[i];
}

static inline bool regset_overlaps(const struct regset *a, const struct regset *b)
{
    uint64_t common = 0;
    for (int i = 0; i < REGSET_WORDS; i++)
        common |= a->words[i] & b->words[i];
    return common != 0;
}

/* The lowest member that is `from` or above; REG_END if there is none. */
static inline sass_reg regset_next(const struct regset *set, unsigned from)
{
    uint64_t wanted = UINT64_MAX << (from % 64);
    for (unsigned i = from / 64; i < REGSET_WORDS; i++, wanted = UINT64_MAX) {
        if (set->words[i] & wanted)
            return (sass_reg)(64 * i + (unsigned)__builtin_ctzll(set->words[i] & wanted));
    }
    return REG_END;
}

#define REGSET_FOR_EACH(reg, set)                                                                  \
    for (sass_reg reg = regset_next(set, 0); (reg) != REG_END; (reg) = regset_next(set, (reg) + 1U))
