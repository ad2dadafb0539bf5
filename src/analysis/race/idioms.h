/* What the instructions around an access say about its purpose, and what lies between records. */
#pragma once

#include "analysis/race/program.h"

/* Fills in the parts of each operation that depend on its neighbours. */
void idioms_find(struct program *program);
