#include "inject/process/stream_numbers.h"

#include "base/id_map.h"

#include <cuda.h>
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct id_map numbers; /* by handle, in place of pointers */
static uint32_t last_number;

uint32_t stream_number(uint64_t handle)
{
    if (handle == 0 || handle == (uintptr_t)CU_STREAM_LEGACY ||
        handle == (uintptr_t)CU_STREAM_PER_THREAD)
        return 0;
    pthread_mutex_lock(&lock);
    uintptr_t number = (uintptr_t)id_map_get(&numbers, handle);
    if (number == 0) {
        number = ++last_number;
        id_map_put(&numbers, handle, (void *)number);
    }
    pthread_mutex_unlock(&lock);
    return (uint32_t)number;
}

void stream_number_forget(uint64_t handle)
{
    pthread_mutex_lock(&lock);
    id_map_remove(&numbers, handle);
    pthread_mutex_unlock(&lock);
}
