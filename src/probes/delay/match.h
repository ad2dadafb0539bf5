/* Whether an entry of a delay file is about a given function. */
#pragma once

#include "cubin/cubin.h"
#include "probes/delay/settings.h"
#include "sass/decode.h"

/* The kernel checksum of traces and file names. */
uint64_t delay_checksum(const struct cubin_function *function);

/* The entry with the function's checksum, else the largest with its name whose points all have
   the mnemonics of its instructions. If the name alone matches, `mismatch` is told the rest. */
const struct delay_entry *delay_match(const struct delay_entries *entries,
                                      const struct sass_arch *arch,
                                      const struct cubin_function *function,
                                      struct buffer *mismatch);
