/* Gathers values in Arrow's layout. A failed allocation sticks, and column_export reports it. */
#pragma once

#include "base/buffer.h"
#include "trace/schema_rules.h"

enum column_kind {
    COLUMN_UNSIGNED,
    COLUMN_SIGNED,
    COLUMN_BOOLEAN,
    COLUMN_TEXT,
    COLUMN_LIST,     /* of its one child */
    COLUMN_STRUCT,   /* of its children */
    COLUMN_REPEATED, /* indices into its one child */
};

struct column {
    struct span name; /* a string literal, so it ends with a NUL */
    enum column_kind kind;
    unsigned width; /* the bytes of a value, or 0 if that varies */

    size_t length;
    size_t null_count;
    struct buffer validity; /* a bit for each row, but only up to the last null */
    struct buffer values;   /* a byte for each boolean */
    struct buffer ends;     /* int32_t: a 0, then where each text or list ends */

    struct column *children;
    size_t child_count;
};

/* Each of these leaves a column to be freed, even if it fails. The children of a column that is
   made with `child_count` are yet to be initialised. */
bool column_init(struct column *column, struct span name, enum column_kind kind,
                 size_t child_count);
bool column_init_by_rule(struct column *column, struct span name, const struct rule *rule);
void column_free(struct column *column);

static inline uint64_t column_largest(const struct column *column)
{
    return UINT64_MAX >> (64 - 8 * column->width);
}

/* Only the low `width` bytes count. */
static inline void column_add_number(struct column *column, uint64_t number)
{
    char *end = buffer_reserve(&column->values, sizeof number);
    if (end) {
        memcpy(end, &number, sizeof number);
        column->values.size += column->width;
    }
    column->length++;
}

/* Numbers that already have the column's width. */
static inline void column_add_numbers(struct column *column, const void *numbers, size_t count)
{
    buffer_append(&column->values, numbers, count * column->width);
    column->length += count;
}

static inline void column_end_row(struct column *column, size_t end)
{
    buffer_append(&column->ends, &(int32_t){(int32_t)end}, sizeof(int32_t));
    column->length++;
}

/* The text must be UTF-8. */
static inline void column_add_text(struct column *column, struct span text)
{
    buffer_append(&column->values, text.text, text.size);
    column_end_row(column, column->values.size);
}

/* Makes a row of what the child has gained since the last one. */
static inline void column_end_list(struct column *column)
{
    column_end_row(column, column->children->length);
}

void column_add_null(struct column *column);

static inline bool column_has_ends(const struct column *column)
{
    return column->kind == COLUMN_TEXT || column->kind == COLUMN_LIST;
}

/* Marks the rows after the last null as valid. */
bool column_extend_validity(struct column *column);

/* For a column whose buffers are empty. */
void column_start_rows(struct column *column);
