/* Follows which device memory is shared, since the driver does not tell. */
#include "inject/hang/sharing.h"

#include "base/array.h"
#include "base/id_map.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* One with a handle is a mapping, which is shared once its handle is. */
static ARRAY(struct host_memory) ranges;
static struct id_map shared_handles;

bool memory_is_shared(uint64_t address)
{
    pthread_mutex_lock(&lock);
    bool is_shared = ranges.failed;
    for (size_t i = 0; !is_shared && i < ranges.count; i++) {
        const struct host_memory *range = &ranges.items[i];
        is_shared = address - range->address < range->size &&
                    (!range->handle || id_map_get(&shared_handles, range->handle));
    }
    pthread_mutex_unlock(&lock);
    return is_shared;
}

static void add_range(struct host_memory added)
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
        if (ranges.items[i].address - start < size)
            ranges.items[i] = ranges.items[--ranges.count];
    }
    pthread_mutex_unlock(&lock);
}

static void set_shared(uint64_t handle, bool is_shared)
{
    pthread_mutex_lock(&lock);
    if (is_shared)
        id_map_put(&shared_handles, handle, &shared_handles);
    else
        id_map_remove(&shared_handles, handle);
    pthread_mutex_unlock(&lock);
}

void sharing_follow(const struct host_event *event)
{
    const struct host_memory *memory = &event->memory;
    if (event->kind == HOST_MAP || (event->kind == HOST_SHARE && !memory->handle))
        add_range(*memory);
    else if (event->kind == HOST_SHARE || event->kind == HOST_CREATE)
        set_shared(memory->handle, event->kind == HOST_SHARE);
    else if (event->kind == HOST_FREE)
        remove_ranges(memory->address, memory->size ? memory->size : 1);
}
