/* Parses any bytes as a cubin, and rewrites its kernels in modes that the bytes choose. */
#include "../support/rewrite_property.h"
#include "base/hash.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    require_sound_rewrites(data, size, fnv1a(FNV_BASIS, data, size));
    return 0;
}
