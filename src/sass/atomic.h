/* What an atomic instruction does to the word in memory. */
#pragma once

#include "sass/decode.h"

enum sass_atomic {
    ATOMIC_NONE,
    ATOMIC_EXCHANGE,
    ATOMIC_COMPARE_AND_SWAP,
    ATOMIC_ADD,             /* of integers */
    ATOMIC_INCREMENT,       /* wraps to zero after its source */
    ATOMIC_NEUTRAL_AT_ZERO, /* or, xor, and adding floating-point numbers */
    ATOMIC_OTHER,
};

/* Sets `*compared` for a compare-and-swap. */
enum sass_atomic sass_describe_atomic(const struct sass_insn *insn, sass_reg *compared);

/* Turns the operand in `*value` into the low word that an atomic with one source leaves where it
   found `old`. False if that cannot be told. */
bool sass_atomic_apply(const struct sass_insn *insn, uint32_t old, uint32_t *value);

bool sass_atomic_adds_floats(const struct sass_insn *insn);

/* ATOMS.CAST returns whether it stored, and not what it found. */
bool sass_swap_returns_success(const struct sass_insn *insn);

/* Before Hopper an mbarrier is a word that plain stores initialise, plain loads poll, and an atomic
   of its own arrives at. */
bool sass_atomic_arrives(const struct sass_insn *insn);
