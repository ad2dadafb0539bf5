// Kernels that launch from the device. This needs -rdc.
#include "cases.cuh"

using Kernel = void (*)(uint32_t *, int);

KERNEL recurse(uint32_t *data, int depth)
{
    atomicAdd(data, 1);
    if (depth > 0)
        recurse<<<1, 1>>>(data, depth - 1);
}

__device__ Kernel chosen = recurse;

KERNEL through_pointer(uint32_t *data, int depth)
{
    chosen<<<1, 1>>>(data, depth);
}

int main()
{
    uint32_t *data = device_words(1);
    recurse<<<1, 1>>>(data, 2);
    through_pointer<<<1, 1>>>(data, 1);
    report(data, 1);
}
