/* What the program's allocations say of a bad address. */
#pragma once

#include "analysis/hang/explanation.h"

/* Says which freed allocation the address lay in, and which live one it is near, if any. */
void allocations_explain(struct explanation *out, const struct allocation_list *list,
                         uint64_t address);
