/* Probes repeat a few words over and over, so decoding them again is most of a rewrite's cost. */
#pragma once

#include "sass/decode.h"

#include <stddef.h>

enum {
    DECODE_CACHE_BITS = 7,
};

/* Start from zeros. One cache serves one architecture. */
struct decode_cache {
    bool filled[1 << DECODE_CACHE_BITS];
    struct sass_insn insns[1 << DECODE_CACHE_BITS];
};

/* Valid until the next call. NULL for a word that the tables do not describe. */
static inline const struct sass_insn *
decode_cached(struct decode_cache *cache, const struct sass_arch *arch, struct sass_word word)
{
    size_t slot =
        (word.low + word.high * 31) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - DECODE_CACHE_BITS);
    struct sass_insn *insn = &cache->insns[slot];
    if (!cache->filled[slot] || insn->word.low != word.low || insn->word.high != word.high)
        cache->filled[slot] = sass_decode(arch, word, insn);
    return cache->filled[slot] ? insn : NULL;
}
