/* Parses, edits and writes any bytes as a cubin. */
#include "../support/cubin_round_trip.h"
#include "base/hash.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    require_round_trip(data, size, fnv1a(FNV_BASIS, data, size));
    return 0;
}
