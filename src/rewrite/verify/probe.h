/* The verifier's checks of inserted code. */
#pragma once

#include "rewrite/verify/walk.h"

bool verify_routines(const struct function *function, const struct relocated *code,
                     struct routines *routines, struct error *err);

/* Checks words [first, end), which run at `point` of the program. */
bool verify_probe(const struct function *function, const struct relocated *code,
                  const struct routines *routines, uint32_t first, uint32_t end, struct point point,
                  struct error *err);
