/* The finisher is the injected library, run as a program. It writes what a traced process left. */
#pragma once

#include "base/buffer.h"

/* Appends a PATH=... with which a finisher finds the programs that this process would. */
void finisher_append_search_path(struct buffer *variable, bool needs_clp);
