/* The text of instructions, for display only. Safe to call from several threads at once. */
#pragma once

#include "base/error.h"
#include "sass/decode.h"

#include <limits.h>
#include <stddef.h>

struct sass_listing {
    /* As nvdisasm spells raw code, with targets counted from the first instruction:
       "@!P0 LDG.E R5, desc[UR6][R2.64] ;" */
    const char **lines;
    size_t count;
    /* NULL, or why nvdisasm could not be used. The lines are then those of sass_print. */
    char *plain_reason;
    char *text; /* what the lines point into */
};

/* Takes about half a second unless the code is in the cache, which is in $XDG_CACHE_HOME/cutracer
   or ~/.cache/cutracer. Fails only for want of memory. */
bool sass_listing_create(const struct sass_arch *arch, const struct sass_word *code, size_t count,
                         struct sass_listing *out, struct error *err);

struct sass_listing_request {
    const struct sass_arch *arch;
    const void *code; /* need not be aligned */
    size_t count;
    struct sass_listing *listing; /* left all zeros if memory runs out */
};

/* The same for many functions, in about the time of one. */
void sass_listings_create(const struct sass_listing_request *requests, size_t count);

/* Accepts a listing that is all zeros, and leaves it so. */
void sass_listing_free(struct sass_listing *listing);

/* Looks in the places that base/locate.h lists. */
bool sass_find_nvdisasm(char path[PATH_MAX]);
