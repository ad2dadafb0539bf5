/* Lays out a function's new code:
 *
 *   landing pads   one branch for each original instruction, to its copy, so that jump tables,
 *                  return addresses and function pointers all stay valid
 *   prologue       in a kernel
 *   the copy       with probes inline
 *   routines       that the probes call
 *   a plain copy   if some warps are left out. All its offsets are relative, so it is unchanged
 */
#pragma once

#include "rewrite/plan.h"
#include "rewrite/probe_channel.h"

struct relocated {
    struct sass_word *words;
    uint32_t count;
    uint32_t *moved_to;  /* for each original instruction, the index of its copy */
    uint32_t first_copy; /* where the prologue ends */
    uint32_t first_routine;
    uint32_t plain_copy; /* 0 if there is none */
    uint32_t probe_count;
    uint32_t registers;
    uint32_t extra_stack;
    bool may_trap;              /* only the torture probe does */
    sass_reg state;             /* the first uniform register that the probes own */
    struct regset own_uniforms; /* further uniform registers that they own */
};

/* What to add to the address of an instruction's copy to get the original's. */
static inline int32_t relocated_correction(const struct relocated *code, uint32_t index)
{
    return ((int32_t)index - (int32_t)code->moved_to[index]) * SASS_WORD_BYTES;
}

/* `channel` gives the settings; its emitter and routines are made here. */
bool relocate(const struct function *function, struct planner *planner,
              struct probe_channel channel, struct relocated *result, struct error *err);
void relocated_free(struct relocated *result);
