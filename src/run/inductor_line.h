/* Finds the line of a model for which Inductor wrote a line of code. Inductor keeps a map between
 * them in its cache of graphs, beside the code. */
#pragma once

#include "run/origin.h"

/* Moves `site`, which is the compiled function's, to that line, if it is known for certain. */
void inductor_line_find(const struct call_site *generated, struct call_site *site);
