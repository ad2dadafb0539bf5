/* Which source line an instruction came from: the line table of -lineinfo, -G and Triton cubins. */
#pragma once

#include "cubin/cubin.h"

struct source_place {
    const char *file;
    uint32_t line;
    const char *function; /* mangled; "" if the table does not say */
    /* The call that was inlined to put this code here, or NULL. The chain always ends. -G keeps
       its few inlined calls outside the line table, so there it is always NULL. */
    const struct source_place *inlined_at;
};

struct cubin_lines;

bool cubin_has_lines(const struct cubin *cubin);

/* A cubin without line information gives an empty table; only a damaged one fails. `cubin` must
   outlive the result, which any number of threads may search. */
struct cubin_lines *cubin_lines_read(const struct cubin *cubin, struct error *err);
void cubin_lines_free(struct cubin_lines *lines);

/* The innermost place of the instruction at byte `offset`, or NULL if none is known. */
const struct source_place *cubin_lines_find(const struct cubin_lines *lines,
                                            const struct cubin_function *function, uint32_t offset);
