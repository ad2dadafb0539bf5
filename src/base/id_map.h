/* Maps 64-bit keys, such as handles and checksums, to pointers that are not NULL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct id_map_slot {
    uint64_t key;
    void *value; /* NULL in an empty slot */
};

/* Start from zeros. To visit every entry, walk the slots. */
struct id_map {
    struct id_map_slot *slots;
    size_t capacity;
    size_t count;
};

void *id_map_get(const struct id_map *map, uint64_t key);

/* Replaces any value that the key has. False if memory runs out. */
bool id_map_put(struct id_map *map, uint64_t key, void *value);

/* The key's value, which is `size` new bytes of zeros if it had none. NULL if memory runs out. */
void *id_map_obtain(struct id_map *map, uint64_t key, size_t size);

/* Returns the value that the key had. A later entry may move into its slot. */
void *id_map_remove(struct id_map *map, uint64_t key);

void id_map_free(struct id_map *map);

/* Also frees each value. */
void id_map_free_values(struct id_map *map);
