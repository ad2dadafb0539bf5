/* Frameworks that cut arrays from a pool and do not tell of them. */
#pragma once

#include <stdbool.h>

/* Looks for one among the loaded libraries. Call it when the driver allocates. */
void hidden_pools_look(void);

bool hidden_pools_exist(void);
