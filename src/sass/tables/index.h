/* The tables, made ready for decoding: each form becomes one plan for each of its opcodes, with
   all that the opcode alone settles worked out in advance. */
#pragma once

#include "sass/tables/form.h"

#include <stdatomic.h>

enum {
    INDEX_MAX_PLANS = 1024,
    INDEX_MAX_STEPS = 4096,
    /* Stands for every uniform register that a field can name but no GPU has. */
    REG_ABSENT = REG_UR0 + 80,
};

struct sass_pattern {
    struct sass_word mask;
    struct sass_word value;
};

struct sass_file_form {
    const sass_reg *registers; /* by the number in a field */
    sass_reg end;              /* where a run of registers stops */
    uint8_t highest;           /* the number of the zero or true register */
};

/* How to read one operand. */
struct sass_step {
    struct sass_operand start; /* what it is before the word is looked at */
    struct sass_file_form file;
    uint8_t inversion;
    bool varies; /* modifiers decide its presence or its width */
    struct sass_word negate;
    struct sass_operand_form form; /* with a plain slot in place of a source or descriptor */
    struct sass_pattern when;
};

struct sass_plan {
    struct sass_pattern when;
    const struct sass_plan *next; /* of the same opcode */
    const struct sass_form *form;
    const struct sass_step *steps;
    const struct sass_step *steps_end;
    struct sass_file_form guard;
    uint16_t flags;
};

struct sass_index {
    const struct sass_plan *first[OPCODE_COUNT];
    struct sass_file_form files[FILE_COUNT];
    sass_reg registers[FILE_COUNT][UINT8_MAX + 1];
    struct sass_plan plans[INDEX_MAX_PLANS];
    struct sass_step steps[INDEX_MAX_STEPS];
    size_t plan_count;
    size_t step_count;
    atomic_bool is_built;
};

/* Fills `arch->index`, which starts as zeros, unless that has been done. Safe in any thread. */
void sass_index_prepare(const struct sass_arch *arch);

static inline bool sass_matches(struct sass_word word, const struct sass_pattern *pattern)
{
    return (((word.low & pattern->mask.low) ^ pattern->value.low) |
            ((word.high & pattern->mask.high) ^ pattern->value.high)) == 0;
}
