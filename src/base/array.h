/* A growing array of any type, which starts zeroed. A failed allocation sticks, so callers may
 * check `failed` once. The macros take a pointer to the array, and evaluate it more than once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-sizeof-expression)

/* Declares `struct tag`, for an array that is passed to functions. */
#define ARRAY_TYPE(tag, type)                                                                      \
    struct tag {                                                                                   \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
        bool failed;                                                                               \
    }

/* The type of one variable or member: ARRAY(struct site) sites = {0}; */
#define ARRAY(type) ARRAY_TYPE(, type)

/* Whether there is room for `more` items after the last. Growing moves the items. */
#define array_reserve(array, more)                                                                 \
    array_make_room((void *)&(array)->items, sizeof *(array)->items, (array)->count, more,         \
                    &(array)->capacity, &(array)->failed)

/* Appends a value, which is evaluated only if there is room. Returns whether there was. */
#define array_push(array, ...)                                                                     \
    array_count_if(array_reserve(array, 1) &&                                                      \
                       ((array)->items[(array)->count] = (__VA_ARGS__), true),                     \
                   &(array)->count)

/* Appends `added` items from `source`, which may be NULL if there are none. */
#define array_append(array, source, added)                                                         \
    ((added) > 0 && array_reserve(array, added)                                                    \
         ? (void)(memcpy((array)->items + (array)->count, source,                                  \
                         (added) * sizeof *(array)->items),                                        \
                  (array)->count += (added))                                                       \
         : (void)0)

/* Appends zeroed items until there are at least `wanted`. Returns whether there are. */
#define array_extend_to(array, wanted)                                                             \
    array_fill((void *)&(array)->items, sizeof *(array)->items, &(array)->count, wanted,           \
               &(array)->capacity, &(array)->failed)

/* The last item, of an array that has one. */
#define array_last(array) (&(array)->items[(array)->count - 1])

#define array_sort(array, compare)                                                                 \
    array_qsort((void *)(array)->items, (array)->count, sizeof *(array)->items, compare)

#define array_free(array) (free((void *)(array)->items), (void)memset(array, 0, sizeof *(array)))

// NOLINTEND(bugprone-macro-parentheses, bugprone-sizeof-expression)

/* The rest serves the macros. `items` is the address of an array's pointer. */

bool array_grow(void *items, size_t item_size, size_t count, size_t more, size_t *capacity,
                bool *failed);
bool array_fill(void *items, size_t item_size, size_t *count, size_t wanted, size_t *capacity,
                bool *failed);

static inline bool array_make_room(void *items, size_t item_size, size_t count, size_t more,
                                   size_t *capacity, bool *failed)
{
    return (!*failed && more <= *capacity - count) ||
           array_grow(items, item_size, count, more, capacity, failed);
}

static inline bool array_count_if(bool is_added, size_t *count)
{
    *count += is_added;
    return is_added;
}

static inline void array_qsort(void *items, size_t count, size_t item_size,
                               int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, item_size, compare);
}
