/* Reads any cubin's line table, and follows every place that it gives. */
#include "cubin/lines.h"

#include <stdlib.h>
#include <string.h>

static void walk_places(const struct cubin_lines *lines, const struct cubin_function *function)
{
    for (uint32_t offset = 0; offset < function->code_size; offset += 16) {
        const struct source_place *place = cubin_lines_find(lines, function, offset);
        for (; place; place = place->inlined_at) {
            if (strlen(place->file) + strlen(place->function) > 2 * CUBIN_SIZE_LIMIT ||
                (place->inlined_at && place->inlined_at >= place))
                abort();
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    struct cubin *cubin = cubin_parse(data, size, &err);
    struct cubin_lines *lines = cubin ? cubin_lines_read(cubin, &err) : NULL;
    for (size_t i = 0; lines && i < cubin_function_count(cubin); i++)
        walk_places(lines, cubin_function_at(cubin, i));
    cubin_lines_free(lines);
    cubin_free(cubin);
    return 0;
}
