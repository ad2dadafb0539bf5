/* Follows which device memory is shared, since the driver does not tell. */
#include "inject/hang/sharing.h"

#include "base/array.h"
#include "base/id_map.h"

#include <pthread.h>

struct memory_range {
    uint64_t start;
    uint64_t size;
    /* Of a mapping, which is shared once its handle is. 0 for a range that is shared itself. */
    CUmemGenericAllocationHandle handle;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ARRAY(struct memory_range) ranges;
static struct id_map shared_handles;

bool memory_is_shared(uint64_t address)
{
    pthread_mutex_lock(&lock);
    bool is_shared = ranges.failed;
    for (size_t i = 0; !is_shared && i < ranges.count; i++) {
        const struct memory_range *range = &ranges.items[i];
        is_shared = address - range->start < range->size &&
                    (!range->handle || id_map_get(&shared_handles, range->handle));
    }
    pthread_mutex_unlock(&lock);
    return is_shared;
}

static void add_range(struct memory_range added)
{
    pthread_mutex_lock(&lock);
    size_t i = 0;
    while (i < ranges.count && memcmp(&ranges.items[i], &added, sizeof added) != 0)
        i++;
    if (i == ranges.count)
        array_push(&ranges, added);
    pthread_mutex_unlock(&lock);
}

static void remove_ranges(uint64_t start, uint64_t size)
{
    pthread_mutex_lock(&lock);
    for (size_t i = ranges.count; i-- > 0;) {
        if (ranges.items[i].start - start < size)
            ranges.items[i] = ranges.items[--ranges.count];
    }
    pthread_mutex_unlock(&lock);
}

static void share_allocation(CUdeviceptr address)
{
    CUdeviceptr start = 0;
    size_t size = 0;
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                        CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    driver.cuPointerGetAttributes(2, attributes, (void *[]){&start, &size}, address);
    add_range((struct memory_range){start, size, 0});
}

static void set_shared(CUmemGenericAllocationHandle handle, bool is_shared)
{
    pthread_mutex_lock(&lock);
    if (is_shared)
        id_map_put(&shared_handles, handle, &shared_handles);
    else
        id_map_remove(&shared_handles, handle);
    pthread_mutex_unlock(&lock);
}

#define PARAMETERS(name) ((const name##_params *)call->parameters)

static void note_sharing(const struct call *call)
{
    if (*call->result != CUDA_SUCCESS)
        return;
    switch (call->id) {
    case CALL_ID(cuIpcGetMemHandle):
    case CALL_ID(cuMemPoolExportPointer):
        share_allocation(PARAMETERS(cuIpcGetMemHandle)->dptr);
        break;
    case CALL_ID(cuIpcOpenMemHandle):
    case CALL_ID(cuIpcOpenMemHandle_v2):
    case CALL_ID(cuMemPoolImportPointer):
    case CALL_ID(cuExternalMemoryGetMappedBuffer):
        share_allocation(*PARAMETERS(cuIpcOpenMemHandle_v2)->pdptr);
        break;
    /* The next two are how memory is opened to a network card. */
    case CALL_ID(cuPointerSetAttribute):
        share_allocation(PARAMETERS(cuPointerSetAttribute)->ptr);
        break;
    case CALL_ID(cuMemGetHandleForAddressRange):
        add_range((struct memory_range){PARAMETERS(cuMemGetHandleForAddressRange)->dptr,
                                        PARAMETERS(cuMemGetHandleForAddressRange)->size, 0});
        break;
    case CALL_ID(cuMulticastBindAddr):
        add_range((struct memory_range){PARAMETERS(cuMulticastBindAddr)->memptr,
                                        PARAMETERS(cuMulticastBindAddr)->size, 0});
        break;
    case CALL_ID(cuMulticastBindMem):
        set_shared(PARAMETERS(cuMulticastBindMem)->memHandle, true);
        break;
    case CALL_ID(cuMemExportToShareableHandle):
        set_shared(PARAMETERS(cuMemExportToShareableHandle)->handle, true);
        break;
    default: /* the rest give a new handle, whose value may have been another's */
        set_shared(*PARAMETERS(cuMemCreate)->handle, call->id != CALL_ID(cuMemCreate));
    }
}

static void note_map(const struct call *call)
{
    const cuMemMap_params *p = call->parameters;
    if (*call->result == CUDA_SUCCESS)
        add_range((struct memory_range){p->ptr, p->size, p->handle});
}

/* At the call's start, since by its end another thread may have been given the address. */
static void note_free(const struct call *call)
{
    const cuMemUnmap_params *p = call->parameters;
    remove_ranges(p->ptr, call->id == CALL_ID(cuMemUnmap) ? p->size : 1);
}

const struct hook sharing_hooks[] = {
    {CALL_ID(cuIpcGetMemHandle), NULL, note_sharing},
    {CALL_ID(cuMemPoolExportPointer), NULL, note_sharing},
    {CALL_ID(cuIpcOpenMemHandle), NULL, note_sharing},
    {CALL_ID(cuIpcOpenMemHandle_v2), NULL, note_sharing},
    {CALL_ID(cuMemPoolImportPointer), NULL, note_sharing},
    {CALL_ID(cuExternalMemoryGetMappedBuffer), NULL, note_sharing},
    {CALL_ID(cuPointerSetAttribute), NULL, note_sharing},
    {CALL_ID(cuMemGetHandleForAddressRange), NULL, note_sharing},
    {CALL_ID(cuMulticastBindAddr), NULL, note_sharing},
    {CALL_ID(cuMulticastBindMem), NULL, note_sharing},
    {CALL_ID(cuMemExportToShareableHandle), NULL, note_sharing},
    {CALL_ID(cuMemImportFromShareableHandle), NULL, note_sharing},
    {CALL_ID(cuMulticastCreate), NULL, note_sharing},
    {CALL_ID(cuMemCreate), NULL, note_sharing},
    {CALL_ID(cuMemMap), NULL, note_map},
    {CALL_ID(cuMemUnmap), note_free, NULL},
    {CALL_ID(cuMemFree_v2), note_free, NULL},
    BOTH_FORMS(cuMemFreeAsync, note_free, NULL),
    {CALL_ID(cuIpcCloseMemHandle), note_free, NULL},
    {0},
};
