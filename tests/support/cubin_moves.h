/* A stand-in for the rewriter, for the tests of src/cubin. */
#pragma once

#include "cubin/edit.h"

#include <stdlib.h>
#include <string.h>

/* Replaces the function's code with as many NOPs, `gap` more, and then the original. */
static inline bool move_code(struct cubin_edit *edit, const struct cubin_function *function,
                             uint32_t gap, uint32_t registers, uint32_t extra_stack,
                             struct error *err)
{
    static const uint64_t nop[2] = {0x7918, 0x000fc00000000000};
    uint32_t count = function->code_size / sizeof nop;
    uint32_t *moved_to = calloc(count, sizeof *moved_to);
    struct buffer code = {0};
    for (uint32_t i = 0; i < count + gap; i++)
        buffer_append(&code, nop, sizeof nop);
    buffer_append(&code, function->code, function->code_size);
    for (uint32_t i = 0; moved_to && i < count; i++)
        moved_to[i] = count + gap + i;

    struct cubin_new_code replacement = {code.data, code.size, moved_to, registers, extra_stack};
    bool ok = moved_to && !code.failed ? cubin_edit_replace_code(edit, function, &replacement, err)
                                       : fail_memory(err);
    free(moved_to);
    buffer_free(&code);
    return ok;
}
