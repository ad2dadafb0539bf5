#include "inject/graph/addresses.h"

#include "base/id_map.h"
#include "driver/hook.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct id_map addresses; /* a set */
static bool has_lost_one;

bool program_has_address_in(CUdeviceptr start, size_t size)
{
    pthread_mutex_lock(&lock);
    bool found = has_lost_one;
    for (size_t i = 0; !found && i < addresses.capacity; i++)
        found = addresses.slots[i].value && addresses.slots[i].key - start < size;
    pthread_mutex_unlock(&lock);
    return found;
}

/* Both calls start with where the address goes. */
static void end_get_global(const struct call *call)
{
    const CUdeviceptr *address = ((cuModuleGetGlobal_v2_params *)call->parameters)->dptr;
    if (*call->result != CUDA_SUCCESS || !address)
        return;
    pthread_mutex_lock(&lock);
    has_lost_one |= !id_map_put(&addresses, *address, &addresses);
    pthread_mutex_unlock(&lock);
}

const struct hook address_hooks[] = {
    {CALL_ID(cuModuleGetGlobal_v2), NULL, end_get_global},
    {CALL_ID(cuLibraryGetGlobal), NULL, end_get_global},
    {0},
};
