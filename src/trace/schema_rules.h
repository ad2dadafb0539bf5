/* What each type of line may hold, as tables. */
#pragma once

#include "base/span.h"

enum shape {
    SHAPE_NUMBER,
    SHAPE_SIGNED,
    SHAPE_HEX,
    SHAPE_HEX_OR_NUMBER,
    SHAPE_BOOLEAN,
    SHAPE_STRING,
    SHAPE_NAME, /* a string that is not empty */
    SHAPE_CHOICE,
    SHAPE_ARRAY,
    SHAPE_OBJECT,
    SHAPE_NUMBERED, /* an object whose names are numbers */
};

struct member;

struct rule {
    enum shape shape;
    bool may_be_null;
    uint64_t max;                 /* of a number */
    int min_items;                /* of an array */
    int max_items;                /* of an array */
    const struct rule *item;      /* of an array or a numbered object */
    const struct member *members; /* of an object */
    const char *const *choices;
};

/* A list of members ends with one that has no rule, and has 64 at most. */
struct member {
    struct span name;
    const struct rule *rule;
    bool is_required;
};

struct line_type {
    const char *name;
    const struct member *members;
};

/* Ends with an entry that has no name. */
extern const struct line_type line_types[];
