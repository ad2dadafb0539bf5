/* Runs nvdisasm on raw code, in a way that is safe inside the traced program. */
#pragma once

#include "base/buffer.h"
#include "sass/decode.h"

/* Appends one line for each of the `count` instructions, each ending in a newline. */
bool nvdisasm_run(const char *program, unsigned timeout_ms, const struct sass_arch *arch,
                  const struct sass_word *code, size_t count, struct buffer *text,
                  struct error *err);
