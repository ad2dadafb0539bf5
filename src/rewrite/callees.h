/* Which separately compiled functions a kernel reaches. */
#pragma once

#include "rewrite/function.h"

struct call_tree {
    struct function *functions; /* the kernel first */
    size_t count;
    struct regset named; /* by any code that the kernel can reach */
    bool calls_through_pointers;
};

/* Decodes the kernel and its direct callees. Fails if a twin of them could not stand in. */
bool call_tree_decode(struct call_tree *tree, const struct cubin *cubin,
                      const struct cubin_function *kernel, struct error *err);
void call_tree_free(struct call_tree *tree);
