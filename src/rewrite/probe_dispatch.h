/* Keeps a call through a pointer inside the twin.
 *
 * Pointers to separately compiled functions always hold the original module's addresses, so that
 * they compare equal and stay valid in any kernel. Ahead of such a call, the twin checks for each
 * function that it has a copy of, and calls the copy. Any other pointer is called as it is.
 * Where operands cannot be constants, they pass through the channel's `dispatch_pair`. */
#pragma once

#include "rewrite/probe_channel.h"

enum {
    /* The calling convention lets a callee overwrite every predicate. */
    DISPATCH_PREDICATE = REG_P0,
};

void dispatch_emit(struct probe_channel *channel, const struct sass_insn *call,
                   const struct sass_hazards *hazards);
