/* Which modes have a record for which instruction. */
#pragma once

#include "code/function.h"
#include "config/config.h"

/* The enabled modes that have something to say about the instruction. */
uint32_t choice_modes(const struct config *config, const struct function *function, uint32_t index);

/* Whether the instruction gets a site for `nan_trace`, which choice_modes leaves out. */
bool choice_tests_for_nan(const struct config *config, const struct function *function,
                          uint32_t index);

bool choice_tortures(const struct config *config, const struct function *function, uint32_t index);

/* A fixed place in a constant bank is an operand like any other, not a memory access. */
unsigned choice_accesses(const struct sass_insn *insn, struct sass_memory *memory);

/* A point that marks a place in the code, and so is timed whatever the instruction's guard. */
bool choice_is_timed_place(uint32_t points, const struct function *function, uint32_t index);

bool choice_follows_mbarrier_test(const struct function *function, uint32_t index);
