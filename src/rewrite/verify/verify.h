/* Reads rewritten code afresh, and checks that it does all that the original did and no harm. */
#pragma once

#include "code/function.h"
#include "rewrite/relocated.h"

/* The message names the offset in the new code, and the rule that it breaks. */
bool verify(const struct function *function, const struct relocated *code, struct error *err);
