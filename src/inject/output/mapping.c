#include "inject/output/mapping.h"

#include "driver/driver.h"

#include <sys/uio.h>
#include <unistd.h>

/* Measured with driver 580 on sm_90: the heap of device-side malloc lies here, and the driver
   disowns it. */
#define DRIVER_REGION_START UINT64_C(0x200000000)
#define DRIVER_REGION_END UINT64_C(0x300000000)

enum {
    GPU_PAGE_BYTES = 2 << 20,
    SMALL_PAGE_BYTES = 4096,
};

static bool is_allocated(uint64_t address)
{
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MAPPED;
    int is_mapped = 0;
    void *answer = &is_mapped;
    return driver.cuPointerGetAttributes(1, &attribute, &answer, address) != CUDA_SUCCESS ||
           is_mapped;
}

/* With HMM or ATS, a GPU reaches whatever the host does. Those are the whole machine's. */
static bool is_reachable_host_memory(uint64_t address)
{
    int reaches = 0;
    char byte;
    driver.cuDeviceGetAttribute(&reaches, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 0);
    return reaches && process_vm_readv(getpid(), &(struct iovec){&byte, 1}, 1,
                                       &(struct iovec){(void *)address, 1}, 1, 0) == 1;
}

enum mapping mapping_of(uint64_t address)
{
    /* Neighbouring lanes ask about the same page. */
    static _Thread_local uint64_t last_page;
    if (address / SMALL_PAGE_BYTES == last_page ||
        (address >= DRIVER_REGION_START && address < DRIVER_REGION_END))
        return MAPPED;
    if (is_allocated(address) || is_reachable_host_memory(address)) {
        last_page = address / SMALL_PAGE_BYTES;
        return MAPPED;
    }
    /* Small allocations fill a page from its start, and the whole page is mapped. */
    return is_allocated(address - address % GPU_PAGE_BYTES) ? BETWEEN_ALLOCATIONS : UNMAPPED;
}
