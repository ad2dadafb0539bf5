/* Finds the kernel filters that match no kernel, and the kernels that come nearest. */
#pragma once

#include "base/dictionary.h"

/* Start from all zeros. */
struct unmatched_filters {
    struct dictionary filters; /* to whether it has matched */
    struct dictionary kernels; /* mangled names, to the demangled one */
};

/* Adds those of a comma-separated list, or none for NULL. */
void unmatched_filters_add(struct unmatched_filters *unmatched, const char *filters);

void unmatched_filters_see(struct unmatched_filters *unmatched, struct span mangled_name);

/* Describes the next filter that has not matched, if there is one. Start `*position` at 0. */
bool unmatched_filters_next(const struct unmatched_filters *unmatched, size_t *position,
                            struct error *message);

/* Adds the names of the kernels that come nearest to the filter that was just described. */
void unmatched_filters_suggest(const struct unmatched_filters *unmatched, size_t position,
                               struct error *message);

void unmatched_filters_free(struct unmatched_filters *unmatched);
