/* Finds the kernel filters that match no kernel, and the kernels that come nearest. */
#pragma once

#include "base/dictionary.h"

/* Start from all zeros. */
struct filter_watch {
    struct dictionary filters; /* to whether it has matched */
    struct dictionary kernels; /* mangled names, to the demangled one */
};

/* Adds those of a comma-separated list, or none for NULL. */
void filter_watch_add(struct filter_watch *watch, const char *filters);

void filter_watch_see(struct filter_watch *watch, struct span mangled_name);

/* Describes the next filter that has not matched, if there is one. Start `*position` at 0. */
bool filter_watch_next(const struct filter_watch *watch, size_t *position, struct error *message);

/* Adds the names of the kernels that come nearest to the filter that was just described. */
void filter_watch_suggest(const struct filter_watch *watch, size_t position, struct error *message);

void filter_watch_free(struct filter_watch *watch);
