/* Prints, as JSON, where the tracer takes an architecture's launch facts to be. */
#include "sass/dialect.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    const struct sass_dialect *dialect =
        argc == 2 ? sass_dialect_find((unsigned)strtoul(argv[1], NULL, 10)) : NULL;
    if (!dialect)
        return 2;
    const struct bank0_layout *bank0 = dialect->bank0;
    printf("{\"block_size\": %u, \"grid_size\": %u, \"stack_pointer\": %u, "
           "\"constant_window\": %u, \"cluster_size\": %u, \"cluster_shape_step\": %u}\n",
           bank0->block_size, bank0->grid_size, bank0->stack_pointer, bank0->constant_window,
           bank0->cluster_size, bank0->cluster_shape_step);
    return 0;
}
