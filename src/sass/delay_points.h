#pragma once

#include "sass/decode.h"

/* Whether the mnemonic, modifiers included, contains one of the built-in delay patterns. */
bool sass_is_delay_point(const struct sass_insn *insn);
