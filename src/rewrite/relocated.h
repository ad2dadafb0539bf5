/* A function's new code. See relocate.h for its layout. */
#pragma once

#include "sass/regset.h"
#include "sass/word.h"

struct relocated {
    struct sass_word *words;
    uint32_t count;
    uint32_t *moved_to;    /* for each original instruction, the index of its copy */
    uint32_t first_copy;   /* where the prologue ends */
    uint32_t first_detour; /* where the copies end */
    uint32_t first_routine;
    uint32_t plain_copy; /* 0 if there is none */
    uint32_t probe_count;
    uint32_t registers;
    uint32_t extra_stack;
    bool may_trap;              /* only the torture probe does */
    sass_reg state;             /* the first uniform register that the probes own */
    sass_reg counter_state;     /* the same, unless they both count and send events */
    sass_reg mark;              /* the pair that has the address of the warp's mark, or URZ */
    struct regset own_uniforms; /* further uniform registers that they own */
};

/* What to add to the address of an instruction's copy to get the original's. */
static inline int32_t relocated_correction(const struct relocated *code, uint32_t index)
{
    return ((int32_t)index - (int32_t)code->moved_to[index]) * SASS_WORD_BYTES;
}
