#include "base/dictionary.h"

#include "base/hash.h"

#include <stdlib.h>

enum {
    FIRST_SLOT_COUNT = 64,
};

struct span dictionary_key(const struct dictionary *dictionary, size_t number)
{
    const size_t *ends = dictionary->key_ends.items;
    size_t start = number > 0 ? ends[number - 1] : 0;
    return (struct span){dictionary->keys.data + start, ends[number] - start};
}

void *dictionary_item(const struct dictionary *dictionary, size_t number)
{
    return dictionary->items.data + number * dictionary->item_size;
}

/* The slot that holds the key, or the empty one where it belongs. */
static uint32_t *find_slot(const struct dictionary *dictionary, struct span key)
{
    uint64_t hash = fnv1a(FNV_BASIS, key.text, key.size);
    for (size_t at = hash ^ hash >> 32;; at++) {
        uint32_t *slot = &dictionary->slots[at & (dictionary->slot_count - 1)];
        if (*slot == 0 || span_equal(dictionary_key(dictionary, *slot - 1), key))
            return slot;
    }
}

void *dictionary_find(const struct dictionary *dictionary, struct span key)
{
    uint32_t slot = dictionary->count > 0 ? *find_slot(dictionary, key) : 0;
    return slot ? dictionary_item(dictionary, slot - 1) : NULL;
}

static bool grow(struct dictionary *dictionary)
{
    size_t slot_count = dictionary->slot_count ? 2 * dictionary->slot_count : FIRST_SLOT_COUNT;
    uint32_t *slots = slot_count <= UINT32_MAX ? calloc(slot_count, sizeof *slots) : NULL;
    if (!slots)
        return false;
    free(dictionary->slots);
    dictionary->slots = slots;
    dictionary->slot_count = slot_count;
    for (size_t number = 0; number < dictionary->count; number++)
        *find_slot(dictionary, dictionary_key(dictionary, number)) = (uint32_t)number + 1;
    return true;
}

void *dictionary_add(struct dictionary *dictionary, struct span key)
{
    if (2 * dictionary->count >= dictionary->slot_count && !grow(dictionary))
        return NULL;
    uint32_t *slot = find_slot(dictionary, key);
    if (*slot)
        return dictionary_item(dictionary, *slot - 1);

    char *item = buffer_reserve(&dictionary->items, dictionary->item_size);
    buffer_append(&dictionary->keys, key.text, key.size);
    array_push(&dictionary->key_ends, dictionary->keys.size);
    if (!item || dictionary->keys.failed || dictionary->key_ends.failed)
        return NULL;
    dictionary->items.size += dictionary->item_size;
    *slot = (uint32_t)++dictionary->count;
    return memset(item, 0, dictionary->item_size);
}

struct sorting {
    const struct dictionary *dictionary;
    dictionary_order *order;
};

static int compare_numbers(const void *left, const void *right, void *context)
{
    const struct sorting *sorting = context;
    return sorting->order(sorting->dictionary, *(const size_t *)left, *(const size_t *)right);
}

size_t *dictionary_sort(const struct dictionary *dictionary, dictionary_order *order)
{
    size_t *numbers = calloc(dictionary->count + 1, sizeof *numbers);
    if (!numbers)
        return NULL;
    for (size_t i = 0; i < dictionary->count; i++)
        numbers[i] = i;
    struct sorting sorting = {dictionary, order};
    qsort_r(numbers, dictionary->count, sizeof *numbers, compare_numbers, &sorting);
    return numbers;
}

void dictionary_free(struct dictionary *dictionary)
{
    buffer_free(&dictionary->items);
    buffer_free(&dictionary->keys);
    array_free(&dictionary->key_ends);
    free(dictionary->slots);
    *dictionary = (struct dictionary){.item_size = dictionary->item_size};
}
