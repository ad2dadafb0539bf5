#include "base/id_map.h"

#include <stdlib.h>

enum {
    FIRST_CAPACITY = 16,
};

static size_t home_of(const struct id_map *map, uint64_t key)
{
    return (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> 32) & (map->capacity - 1);
}

/* The key's slot, or the empty one where it belongs. */
static size_t find(const struct id_map *map, uint64_t key)
{
    size_t at = home_of(map, key);
    while (map->slots[at].value && map->slots[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return at;
}

void *id_map_get(const struct id_map *map, uint64_t key)
{
    return map->count ? map->slots[find(map, key)].value : NULL;
}

static bool grow(struct id_map *map)
{
    struct id_map grown = *map;
    grown.capacity = map->capacity ? 2 * map->capacity : FIRST_CAPACITY;
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->slots[i].value)
            grown.slots[find(&grown, map->slots[i].key)] = map->slots[i];
    }
    free(map->slots);
    *map = grown;
    return true;
}

bool id_map_put(struct id_map *map, uint64_t key, void *value)
{
    if (2 * map->count >= map->capacity && !grow(map))
        return false;
    struct id_map_slot *slot = &map->slots[find(map, key)];
    map->count += !slot->value;
    *slot = (struct id_map_slot){key, value};
    return true;
}

void *id_map_obtain(struct id_map *map, uint64_t key, size_t size)
{
    void *value = id_map_get(map, key);
    if (value)
        return value;
    value = calloc(1, size);
    if (value && id_map_put(map, key, value))
        return value;
    free(value);
    return NULL;
}

void *id_map_remove(struct id_map *map, uint64_t key)
{
    void *value = id_map_get(map, key);
    if (!value)
        return NULL;

    /* Close the gap, so that no later entry of the run is cut off from its home. */
    size_t mask = map->capacity - 1;
    size_t gap = find(map, key);
    for (size_t at = (gap + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
        if (((at - home_of(map, map->slots[at].key)) & mask) >= ((at - gap) & mask)) {
            map->slots[gap] = map->slots[at];
            gap = at;
        }
    }
    map->slots[gap].value = NULL;
    map->count--;
    return value;
}

void id_map_free(struct id_map *map)
{
    free(map->slots);
    *map = (struct id_map){0};
}

void id_map_free_values(struct id_map *map)
{
    for (size_t i = 0; i < map->capacity; i++)
        free(map->slots[i].value);
    id_map_free(map);
}
