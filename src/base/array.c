#include "base/array.h"

#include "base/util.h"

enum {
    SMALLEST_CAPACITY = 8,
};

bool array_grow(void *items, size_t item_size, size_t count, size_t more, size_t *capacity,
                bool *failed)
{
    if (*failed || more > SIZE_MAX / 4 / item_size) {
        *failed = true;
        return false;
    }
    size_t wanted = max_u64(max_u64(2 * *capacity, count + more), SMALLEST_CAPACITY);
    void *memory = NULL;
    memcpy((void *)&memory, items, sizeof memory);
    memory = realloc(memory, wanted * item_size);
    if (!memory) {
        *failed = true;
        return false;
    }
    memcpy(items, (void *)&memory, sizeof memory);
    *capacity = wanted;
    return true;
}

bool array_fill(void *items, size_t item_size, size_t *count, size_t wanted, size_t *capacity,
                bool *failed)
{
    if (wanted <= *count)
        return true;
    if (!array_make_room(items, item_size, *count, wanted - *count, capacity, failed))
        return false;
    char *memory = NULL;
    memcpy((void *)&memory, items, sizeof memory);
    memset(memory + *count * item_size, 0, (wanted - *count) * item_size);
    *count = wanted;
    return true;
}
