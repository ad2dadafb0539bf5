#include "arrow/from_json.h"

#include "arrow/decimal.h"
#include "base/json/value.h"
#include "base/utf8.h"
#include "trace/record.h"

static bool add_unsigned(struct column *column, struct span value)
{
    uint64_t number = 0;
    bool ok = value.text[0] == '"' ? value_hex(value, UINT64_MAX, &number)
                                   : decimal_take(value.text, &number) == span_end(value);
    column_add_number(column, number);
    return ok && number <= column_largest(column);
}

static bool add_signed(struct column *column, struct span value)
{
    uint64_t magnitude = 0;
    bool is_negative = span_take(&value, "-");
    bool ok = value_unsigned(value, INT64_MAX, &magnitude);
    column_add_number(column, is_negative ? -magnitude : magnitude);
    return ok;
}

static bool add_text(struct column *column, struct span value)
{
    if (value.text[0] != '"' || !is_utf8(value))
        return false;
    if (memchr(value.text, '\\', value.size)) {
        value_append_text(value, &column->values);
        column_end_row(column, column->values.size);
    } else {
        column_add_text(column, value_inside(value));
    }
    return true;
}

/* Many registers hold one value in all lanes. */
static bool take_equal_lanes(struct column *items, struct span *rest)
{
    uint64_t number;
    bool may_be_lanes = items->width == sizeof(uint32_t) && rest->size >= 2 * WARP_LANES;
    const char *end = may_be_lanes ? decimal_take(rest->text, &number) : NULL;
    if (!end || *end != ',' || number > UINT32_MAX)
        return false;
    size_t step = (size_t)(end + 1 - rest->text);
    size_t size = WARP_LANES * step - 1;
    if (rest->size <= size || rest->text[size] != ']' ||
        memcmp(rest->text, end + 1, size - step) != 0)
        return false;

    uint32_t lanes[WARP_LANES];
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        lanes[lane] = (uint32_t)number;
    column_add_numbers(items, lanes, WARP_LANES);
    *rest = span_between(rest->text + size, span_end(*rest));
    return true;
}

/* Most of a trace's bytes are lists of plain numbers. Takes as many as start `rest`. */
static void take_numbers(struct column *items, struct span *rest)
{
    char *to = buffer_reserve(&items->values, (rest->size / 2 + 2) * sizeof(uint64_t));
    const size_t width = items->width;
    const uint64_t largest = column_largest(items);
    const char *at = rest->text;
    const char *end;
    size_t count = 0;
    for (uint64_t number; to && (end = decimal_take(at, &number));) {
        if (number > largest || (*end != ',' && *end != ']'))
            break;
        /* Lanes mostly have as many digits. On that guess, one need not wait for the last. */
        size_t digits = (size_t)(end - at);
        do {
            memcpy(to + width * count++, &number, sizeof number);
            at += digits + 1;
        } while (at[-1] == ',' && decimal_of_length(at, digits, &number) && at[digits] == ',' &&
                 number <= largest);
        at -= at[-1] == ']';
    }
    items->values.size += width * count;
    items->length += count;
    *rest = span_between(at, span_end(*rest));
}

/* Takes the list that starts `rest`, and any comma after it. */
static bool take_list(struct column *column, struct span *rest)
{
    struct column *items = column->children;
    if (rest->text[0] != '[')
        return false;
    struct span inside = {rest->text + 1, rest->size - 1};
    if (items->kind == COLUMN_UNSIGNED && !take_equal_lanes(items, &inside))
        take_numbers(items, &inside);
    while (items->kind == COLUMN_LIST && inside.text[0] == '[') {
        if (!take_list(items, &inside))
            return false;
    }

    if (inside.text[0] != ']') {
        /* What is left needs the list's end to be found first. */
        struct span list, item;
        value_next_item(rest, &list);
        for (inside = span_between(inside.text, span_end(list) - 1);
             value_next_item(&inside, &item);) {
            if (!column_add_json(items, item))
                return false;
        }
    } else {
        size_t ending = inside.size > 1 && inside.text[1] == ',' ? 2 : 1;
        *rest = (struct span){inside.text + ending, inside.size - ending};
    }
    column_end_list(column);
    return true;
}

static bool add_struct(struct column *column, struct span value)
{
    bool ok = value.text[0] == '{';
    for (size_t i = 0; ok && i < column->child_count; i++)
        ok = column_add_json(&column->children[i], value_member(value, column->children[i].name));
    column->length++;
    return ok;
}

bool column_add_json(struct column *column, struct span value)
{
    if (!value.text || value.text[0] == 'n') {
        column_add_null(column);
        return true;
    }
    switch (column->kind) {
    case COLUMN_UNSIGNED:
        return add_unsigned(column, value);
    case COLUMN_SIGNED:
        return add_signed(column, value);
    case COLUMN_BOOLEAN:
        column_add_number(column, value.text[0] == 't');
        return value.text[0] == 't' || value.text[0] == 'f';
    case COLUMN_TEXT:
        return add_text(column, value);
    case COLUMN_LIST:
        return take_list(column, &value);
    case COLUMN_STRUCT:
        return add_struct(column, value);
    default:
        return false;
    }
}
