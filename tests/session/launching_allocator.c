/* Preloaded, it launches wherever PyTorch allocates a tensor on the CPU. That is deep inside a real
   operator, as a kernel's launch is. */
#include "driver.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

enum {
    TENSOR_ALIGNMENT = 64,
    MAX_LAUNCHES = 1 << 16,
};

/* The test sets this, and reads the rest. */
EXPORTED uint32_t (*allocator_launch)(void);
EXPORTED uint32_t allocator_origins[MAX_LAUNCHES];
EXPORTED _Atomic uint32_t allocator_launches;

EXPORTED int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    if (allocator_launch && alignment == TENSOR_ALIGNMENT)
        allocator_origins[allocator_launches++ % MAX_LAUNCHES] = allocator_launch();
    *memptr = memalign(alignment, size);
    return *memptr ? 0 : ENOMEM;
}
