/* Conditions on an entry's fields, compared by value. See docs/reference/commands.md. */
#pragma once

#include "base/array.h"
#include "base/json/value.h"
#include "trace/native_layout.h"

/* Start from all zeros, which matches everything. */
struct filter {
    ARRAY(struct clause *) clauses;
    struct buffer scratch; /* once this has failed, so may any answer */
};

/* Adds the clauses of one expression. */
bool filter_add(struct filter *filter, const char *expression, struct error *err);
void filter_free(struct filter *filter);

/* Gives a field's value, or an absent one. */
typedef struct span field_getter(void *entry, struct span name);

bool filter_matches(struct filter *filter, field_getter *get, void *entry);

/* False only if no record within these bounds can match. */
bool filter_may_match(struct filter *filter, const struct native_span *bounds);

struct span filter_clause_field(const struct filter *filter, size_t number);
