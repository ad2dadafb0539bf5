/* The registers that `reg_trace` records for an instruction: in operand order, repeats kept. */
#pragma once

#include "sass/decode.h"

enum {
    SASS_MAX_TRACED_REGISTERS = 16,
};

struct sass_traced_registers {
    uint8_t count;
    uint8_t uniform_count;
    /* What to read. A run that starts at RZ or URZ stays there. */
    sass_reg registers[SASS_MAX_TRACED_REGISTERS];
    sass_reg uniforms[SASS_MAX_TRACED_REGISTERS];
    /* What a trace calls each of `uniforms`: on Hopper URZ is 63, and a pair there is 63 and 64. */
    uint8_t uniform_numbers[SASS_MAX_TRACED_REGISTERS];
};

void sass_trace_registers(const struct sass_insn *insn, struct sass_traced_registers *out);
