/* The gate of the NaN probes, which lets a warp pass over them if some numbers are all finite.
   Each number is multiplied by zero and added to a sum, which so stays zero or becomes a
   NaN for good. */
#pragma once

#include "rewrite/inserter.h"
#include "sass/arithmetic.h"
#include "sass/float_format.h"

struct nan_gate {
    struct inserter *in;
    struct scratch scratch; /* the sum is in its first register */
    sass_reg sum;           /* RZ before the first number */
};

bool nan_gate_can_test(const struct function *function, enum float_type type);

/* As inserter_open_gate. */
bool nan_gate_open(struct nan_gate *gate, struct inserter *in, uint32_t index,
                   const struct regset *keep, unsigned pairs);

/* Tests all the register's numbers of that type, in the lanes where `guard` holds. */
void nan_gate_test(struct nan_gate *gate, struct sass_predicate guard, sass_reg reg,
                   enum float_type type);

/* Begins the detour for the probes, which the caller ends. */
struct detour nan_gate_close(struct nan_gate *gate);

/* In that detour, a second gate. */
void nan_gate_reopen(struct nan_gate *gate);
/* Raises the alarm if the instruction, whose one float is in `copy`, may have made it special. */
void nan_gate_test_birth(struct nan_gate *gate, const struct sass_insn *insn,
                         const struct float_result *result, sass_reg copy);
/* Raises it if any number since tested by nan_gate_test is not finite. */
void nan_gate_take_sum(struct nan_gate *gate);
/* Branches if there was no alarm. */
void nan_gate_close_to(struct nan_gate *gate, struct label done);
