#include "run/unmatched_filters.h"

#include "base/demangle.h"
#include "base/util.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    COMPARED_LENGTH = 128,
    SHOWN_LENGTH = 160,
    SUGGESTIONS = 3,
};

static const char *kernel_at(const struct unmatched_filters *unmatched, size_t number)
{
    return *(char **)dictionary_item(&unmatched->kernels, number);
}

static bool holds(struct span name, struct span filter)
{
    return memmem(name.text, name.size, filter.text, filter.size) != NULL;
}

static void match(struct unmatched_filters *unmatched, size_t filter, size_t kernel)
{
    struct span text = dictionary_key(&unmatched->filters, filter);
    const char *demangled = kernel_at(unmatched, kernel);
    if (holds(dictionary_key(&unmatched->kernels, kernel), text) ||
        (demangled && holds(span_of(demangled), text)))
        *(bool *)dictionary_item(&unmatched->filters, filter) = true;
}

void unmatched_filters_add(struct unmatched_filters *unmatched, const char *filters)
{
    unmatched->filters.item_size = sizeof(bool);
    struct span rest = span_of(filters ? filters : "");
    for (struct span filter; list_take(&rest, &filter);) {
        size_t number = unmatched->filters.count;
        dictionary_add(&unmatched->filters, filter);
        for (size_t i = 0; unmatched->filters.count > number && i < unmatched->kernels.count; i++)
            match(unmatched, number, i);
    }
}

void unmatched_filters_see(struct unmatched_filters *unmatched, struct span mangled_name)
{
    unmatched->kernels.item_size = sizeof(char *);
    size_t number = unmatched->kernels.count;
    char **demangled = dictionary_add(&unmatched->kernels, mangled_name);
    if (!demangled || unmatched->kernels.count == number)
        return;
    char *name = strndup(mangled_name.text, mangled_name.size);
    *demangled = name ? demangle(name) : NULL;
    free(name);
    for (size_t i = 0; i < unmatched->filters.count; i++)
        match(unmatched, i, number);
}

bool unmatched_filters_next(const struct unmatched_filters *unmatched, size_t *position,
                            struct error *message)
{
    while (*position < unmatched->filters.count) {
        size_t number = (*position)++;
        if (*(bool *)dictionary_item(&unmatched->filters, number))
            continue;
        struct span filter = dictionary_key(&unmatched->filters, number);
        error_set(message, "the kernel filter '%.*s' matched no kernel",
                  (int)min_u64(filter.size, SHOWN_LENGTH), filter.text);
        return true;
    }
    return false;
}

/* The fewest edits that make the filter a part of the name, whatever the case. */
static size_t distance(struct span filter, const char *name)
{
    size_t length = min_u64(filter.size, COMPARED_LENGTH);
    size_t column[COMPARED_LENGTH + 1];
    for (size_t i = 0; i <= COMPARED_LENGTH; i++)
        column[i] = i;
    size_t fewest = length;
    for (; *name; name++) {
        size_t diagonal = 0;
        for (size_t i = 0; i < length; i++) {
            bool differ = tolower((uint8_t)filter.text[i]) != tolower((uint8_t)*name);
            size_t best = min_u64(diagonal + differ, min_u64(column[i], column[i + 1]) + 1);
            diagonal = column[i + 1];
            column[i + 1] = best;
        }
        fewest = min_u64(fewest, column[length]);
    }
    return fewest;
}

void unmatched_filters_suggest(const struct unmatched_filters *unmatched, size_t position,
                               struct error *message)
{
    struct span filter = dictionary_key(&unmatched->filters, position - 1);
    struct suggestion {
        const char *name;
        size_t edits;
    } nearest[SUGGESTIONS + 1] = {0};
    for (size_t i = 0; i < unmatched->kernels.count; i++) {
        const char *name = kernel_at(unmatched, i);
        if (!name)
            continue;
        struct suggestion next = {name, distance(filter, name)};
        size_t at = SUGGESTIONS;
        for (; at > 0 && (!nearest[at - 1].name || nearest[at - 1].edits > next.edits); at--)
            nearest[at] = nearest[at - 1];
        nearest[at] = next;
    }
    for (size_t i = 0; i < SUGGESTIONS && nearest[i].name; i++) {
        struct error so_far = *message;
        error_set(message, "%s%s'%.*s'", so_far.message, i > 0 ? ", " : "; nearest: ", SHOWN_LENGTH,
                  nearest[i].name);
    }
}

void unmatched_filters_free(struct unmatched_filters *unmatched)
{
    for (size_t i = 0; i < unmatched->kernels.count; i++)
        free((char *)kernel_at(unmatched, i));
    dictionary_free(&unmatched->kernels);
    dictionary_free(&unmatched->filters);
}
