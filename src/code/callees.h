/* Which separately compiled functions a kernel reaches. */
#pragma once

#include "code/function.h"

struct call_tree {
    struct function *functions; /* the kernel first */
    size_t count;
    struct regset named;    /* by any code that the kernel can reach */
    bool takes_addresses;   /* of device functions */
    size_t pointer_targets; /* how many of the functions a call through a pointer can reach */
};

/* Decodes the kernel and every function that it can call. Fails if a twin of them could not stand
 * in. */
bool call_tree_decode(struct call_tree *tree, const struct cubin *cubin,
                      const struct cubin_function *kernel, struct error *err);
void call_tree_free(struct call_tree *tree);
