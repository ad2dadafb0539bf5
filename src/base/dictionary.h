/* Numbers distinct keys from 0 in the order first seen, and keeps an item of data for each. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/span.h"

/* Start from all zeros, but for `item_size`. A set leaves that 0 too. */
struct dictionary {
    size_t item_size;
    size_t count;
    struct buffer items;
    struct buffer keys;
    ARRAY(size_t) key_ends;
    uint32_t *slots; /* a key's number plus one, or 0 */
    size_t slot_count;
};

/* The key's item, added and zeroed if it is new; NULL if memory runs out. Adding moves items. */
void *dictionary_add(struct dictionary *dictionary, struct span key);

/* The key's item, or NULL. */
void *dictionary_find(const struct dictionary *dictionary, struct span key);

struct span dictionary_key(const struct dictionary *dictionary, size_t number);
void *dictionary_item(const struct dictionary *dictionary, size_t number);

/* Copies a key that KEY_OF made back into such an object. */
static inline void dictionary_copy_key(const struct dictionary *dictionary, size_t number,
                                       void *object)
{
    struct span key = dictionary_key(dictionary, number);
    memcpy(object, key.text, key.size);
}

typedef int dictionary_order(const struct dictionary *dictionary, size_t left, size_t right);

/* The keys' numbers, sorted, for the caller to free. NULL if memory runs out. */
size_t *dictionary_sort(const struct dictionary *dictionary, dictionary_order *order);

/* Leaves the dictionary empty and usable. */
void dictionary_free(struct dictionary *dictionary);

/* A key made of an object's bytes. */
#define KEY_OF(object) ((struct span){(const char *)&(object), sizeof(object)})
