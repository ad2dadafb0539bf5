#include "arrow/column.h"

#include "base/util.h"

#include <stdlib.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "see column_add_number");

static const unsigned usual_widths[COLUMN_REPEATED + 1] = {
    [COLUMN_UNSIGNED] = sizeof(uint64_t),
    [COLUMN_SIGNED] = sizeof(int64_t),
    [COLUMN_BOOLEAN] = 1,
    [COLUMN_REPEATED] = sizeof(int32_t),
};

void column_start_rows(struct column *column)
{
    column->length = column->null_count = 0;
    if (column_has_ends(column))
        buffer_append(&column->ends, &(int32_t){0}, sizeof(int32_t));
}

bool column_init(struct column *column, struct span name, enum column_kind kind, size_t child_count)
{
    *column = (struct column){
        .name = name,
        .kind = kind,
        .width = usual_widths[kind],
        .children = calloc(child_count + 1, sizeof *column->children),
    };
    column->child_count = column->children ? child_count : 0;
    column_start_rows(column);
    return column->children != NULL;
}

static bool init_struct(struct column *column, struct span name, const struct member *members)
{
    size_t count = 0;
    while (members[count].rule)
        count++;
    bool ok = column_init(column, name, COLUMN_STRUCT, count);
    for (size_t i = 0; ok && i < count; i++)
        ok = column_init_by_rule(&column->children[i], members[i].name, members[i].rule);
    return ok;
}

static bool init_unsigned(struct column *column, struct span name, uint64_t max)
{
    bool ok = column_init(column, name, COLUMN_UNSIGNED, 0);
    if (max <= UINT32_MAX)
        column->width = max <= UINT8_MAX ? sizeof(uint8_t) : sizeof(uint32_t);
    return ok;
}

bool column_init_by_rule(struct column *column, struct span name, const struct rule *rule)
{
    switch (rule->shape) {
    case SHAPE_NUMBER:
    case SHAPE_HEX:
    case SHAPE_HEX_OR_NUMBER:
        return init_unsigned(column, name, rule->max);
    case SHAPE_SIGNED:
        return column_init(column, name, COLUMN_SIGNED, 0);
    case SHAPE_BOOLEAN:
        return column_init(column, name, COLUMN_BOOLEAN, 0);
    case SHAPE_ARRAY:
        /* Not of a fixed size, even for lanes: Parquet's readers refuse nulls in such lists. */
        return column_init(column, name, COLUMN_LIST, 1) &&
               column_init_by_rule(column->children, span_of("item"), rule->item);
    case SHAPE_OBJECT:
        return init_struct(column, name, rule->members);
    default:
        return column_init(column, name, COLUMN_TEXT, 0);
    }
}

void column_free(struct column *column)
{
    for (size_t i = 0; i < column->child_count; i++)
        column_free(&column->children[i]);
    free(column->children);
    buffer_free(&column->validity);
    buffer_free(&column->values);
    buffer_free(&column->ends);
}

bool column_extend_validity(struct column *column)
{
    size_t added = divide_up(column->length, 8) - column->validity.size;
    char *end = buffer_reserve(&column->validity, added);
    if (end && added > 0) {
        memset(end, UINT8_MAX, added);
        column->validity.size += added;
    }
    return end != NULL;
}

void column_add_null(struct column *column)
{
    size_t row = column->length;
    if (column->kind == COLUMN_STRUCT) {
        for (size_t i = 0; i < column->child_count; i++)
            column_add_null(&column->children[i]);
        column->length++;
    } else if (column->kind == COLUMN_LIST) {
        column_end_list(column);
    } else if (column->kind == COLUMN_TEXT) {
        column_end_row(column, column->values.size);
    } else {
        column_add_number(column, 0);
    }
    column->null_count++;
    if (column_extend_validity(column))
        ((uint8_t *)column->validity.data)[row / 8] &= ~(1U << row % 8);
}
