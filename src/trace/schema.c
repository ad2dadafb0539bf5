#include "trace/schema.h"

#include "base/util.h"
#include "trace/reader.h"
#include "trace/schema_rules.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    QUOTED_LENGTH = 40,
};

/* The way to a value, from the value outwards. The line itself is NULL. */
struct path {
    const struct path *parent;
    struct span name; /* absent for an array's item */
    int index;
};

struct check {
    size_t fault_count;
    size_t most;
    uint64_t line_number;
    struct messages *errors; /* NULL if only the verdict is wanted */
};

static void append_path(const struct path *path, struct buffer *out)
{
    if (path->parent) {
        append_path(path->parent, out);
        buffer_putc(out, '.');
    }
    if (path->name.text)
        buffer_append(out, path->name.text, min_u64(path->name.size, QUOTED_LENGTH));
    else
        buffer_printf(out, "%d", path->index);
}

PRINTF_LIKE(3)
__attribute__((cold)) static void fault(struct check *check, const struct path *path,
                                        const char *format, ...)
{
    if (check->fault_count++ >= check->most)
        return;
    struct error cause;
    va_list args;
    va_start(args, format);
    vsnprintf(cause.message, sizeof cause.message, format, args);
    va_end(args);

    struct buffer place = {0};
    append_path(path, &place);
    messages_add(check->errors, "Line %" PRIu64 ": Schema error at '%s': %s", check->line_number,
                 buffer_string(&place), cause.message);
    buffer_free(&place);
}

/* Cut short between characters. */
static struct span excerpt(struct span value)
{
    size_t size = min_u64(value.size, QUOTED_LENGTH);
    while (size > 0 && size < value.size && (value.text[size] & 0xc0) == 0x80)
        size--;
    return (struct span){value.text, size};
}

__attribute__((cold)) static void refuse(struct check *check, const struct path *path,
                                         const struct rule *rule, struct span value)
{
    static const char *const shapes[] = {
        [SHAPE_NUMBER] = "a whole number",
        [SHAPE_SIGNED] = "an integer",
        [SHAPE_HEX] = "a hex string",
        [SHAPE_HEX_OR_NUMBER] = "a hex string or a whole number",
        [SHAPE_BOOLEAN] = "true or false",
        [SHAPE_STRING] = "a string",
        [SHAPE_NAME] = "a string with something in it",
        [SHAPE_CHOICE] = "one of",
        [SHAPE_ARRAY] = "an array",
        [SHAPE_OBJECT] = "an object",
        [SHAPE_NUMBERED] = "an object",
    };
    struct buffer detail = {0};
    if (rule->max)
        buffer_printf(&detail, " of %d bits", __builtin_popcountll(rule->max));
    for (size_t i = 0; rule->choices && rule->choices[i]; i++)
        buffer_printf(&detail, "%s %s", i > 0 ? "," : "", rule->choices[i]);
    struct span shown = excerpt(value);
    fault(check, path, "%.*s%s is not %s%s", SPAN_ARGS(shown), shown.size < value.size ? "..." : "",
          shapes[rule->shape], buffer_string(&detail));
    buffer_free(&detail);
}

static void check_value(struct check *check, const struct path *path, const struct rule *rule,
                        struct span value);

static void check_array(struct check *check, const struct path *path, const struct rule *rule,
                        struct span array)
{
    uint64_t numbers[WARP_LANES];
    int count = rule->item->shape == SHAPE_NUMBER
                    ? value_unsigned_array(array, rule->item->max, numbers, COUNT_OF(numbers))
                    : -1;
    if (count < 0) {
        struct span item;
        count = 0;
        for (struct span rest = value_inside(array); value_next_item(&rest, &item); count++)
            check_value(check, &(struct path){path, .index = count}, rule->item, item);
    }
    if (rule->min_items == rule->max_items && count != rule->min_items)
        fault(check, path, "has %d items, not %d", count, rule->min_items);
    else if (count < rule->min_items || count > rule->max_items)
        fault(check, path, "has %d items, not %d to %d", count, rule->min_items, rule->max_items);
}

/* Returns the field's bit in the set of members. */
static uint64_t check_field(struct check *check, const struct path *parent,
                            const struct member *members, struct field field)
{
    struct path path = {parent, .name = field.name};
    for (const struct member *member = members; member->rule; member++) {
        if (span_equal(member->name, field.name)) {
            check_value(check, &path, member->rule, field.value);
            return UINT64_C(1) << (member - members);
        }
    }
    fault(check, &path, "unknown field");
    return 0;
}

static void check_required(struct check *check, const struct path *parent,
                           const struct member *members, uint64_t present)
{
    for (; members->rule; members++, present >>= 1) {
        if (members->is_required && !(present & 1))
            fault(check, &(struct path){parent, .name = members->name},
                  "required field is missing");
    }
}

static void check_object(struct check *check, const struct path *path, const struct rule *rule,
                         struct span object)
{
    uint64_t present = 0;
    struct field field;
    for (struct span rest = value_inside(object); value_next_field(&rest, &field);) {
        struct path inner = {path, .name = field.name};
        uint64_t number;
        if (rule->shape == SHAPE_OBJECT)
            present |= check_field(check, path, rule->members, field);
        else if (value_unsigned(field.name, TRACE_MAX_INSTRUCTIONS - 1, &number))
            check_value(check, &inner, rule->item, field.value);
        else
            fault(check, &inner, "the name is not a number below %d", TRACE_MAX_INSTRUCTIONS);
    }
    if (rule->shape == SHAPE_OBJECT)
        check_required(check, path, rule->members, present);
}

static bool has_shape(const struct rule *rule, struct span value)
{
    uint64_t number;
    switch (rule->shape) {
    case SHAPE_NUMBER:
        return value_unsigned(value, rule->max, &number);
    case SHAPE_SIGNED:
        span_take(&value, "-");
        return value_unsigned(value, rule->max, &number);
    case SHAPE_HEX:
        return value_hex(value, rule->max, &number);
    case SHAPE_HEX_OR_NUMBER:
        return value_hex(value, rule->max, &number) || value_unsigned(value, rule->max, &number);
    case SHAPE_BOOLEAN:
        return span_is(value, "true") || span_is(value, "false");
    case SHAPE_STRING:
        return value_opens_with(value, '"');
    case SHAPE_NAME:
        return value_opens_with(value, '"') && value_inside(value).size > 0;
    case SHAPE_CHOICE:
        return value_choice(value, rule->choices) >= 0;
    case SHAPE_ARRAY:
        return value_opens_with(value, '[');
    default:
        return value_opens_with(value, '{');
    }
}

static void check_value(struct check *check, const struct path *path, const struct rule *rule,
                        struct span value)
{
    if (rule->may_be_null && span_is(value, "null"))
        return;
    if (!has_shape(rule, value))
        refuse(check, path, rule, value);
    else if (rule->shape == SHAPE_ARRAY)
        check_array(check, path, rule, value);
    else if (rule->shape == SHAPE_OBJECT || rule->shape == SHAPE_NUMBERED)
        check_object(check, path, rule, value);
}

static int count_items(struct span array)
{
    int count = 0;
    struct span rest = array.text ? value_inside(array) : array;
    for (struct span item; value_next_item(&rest, &item);)
        count++;
    return count;
}

static void check_same_length(struct check *check, struct fields fields, const char *values,
                              const char *numbers)
{
    struct span list = fields_get(fields, numbers);
    int expected = list.text ? count_items(fields_get(fields, values)) : 0;
    if (count_items(list) != expected)
        fault(check, &(struct path){.name = span_of(numbers)}, "has %d items, but '%s' has %d",
              count_items(list), values, expected);
}

static void check_value_width(struct check *check, struct fields fields)
{
    uint64_t size;
    if (!value_unsigned(fields_get(fields, "access_size"), UINT8_MAX, &size))
        return;
    if (__builtin_popcountll(size) != 1 || size > RECORD_MAX_VALUE_WORDS * sizeof(uint32_t)) {
        fault(check, &(struct path){.name = span_of("access_size")},
              "%" PRIu64 " is not one of 1, 2, 4, 8, 16", size);
        return;
    }
    int words = (int)divide_up(size, sizeof(uint32_t));
    struct path values = {.name = span_of("values")};
    struct span rest = value_inside(fields_get(fields, "values"));
    struct span row;
    for (int lane = 0; value_next_item(&rest, &row); lane++) {
        if (count_items(row) != words)
            fault(check, &(struct path){&values, .index = lane}, "has %d items, not %d",
                  count_items(row), words);
    }
}

static void check_line(struct check *check, struct fields fields)
{
    struct span name = fields_get(fields, "type");
    const struct line_type *type = line_types;
    while (type->name && !value_is_string(name, type->name))
        type++;
    if (!name.text) {
        fault(check, &(struct path){.name = span_of("type")}, "required field is missing");
        return;
    }
    if (!type->name) {
        struct span shown = excerpt(value_opens_with(name, '"') ? value_inside(name) : name);
        if (check->fault_count++ < check->most)
            messages_add(check->errors, "Line %" PRIu64 ": Unknown message type '%.*s'",
                         check->line_number, SPAN_ARGS(shown));
        return;
    }

    uint64_t present = 0;
    for (size_t i = 0; i < fields.count; i++)
        present |= check_field(check, NULL, type->members, fields.items[i]);
    check_required(check, NULL, type->members, present);

    /* The checks across fields assume that each field is sound by itself. */
    if (check->fault_count == 0) {
        check_same_length(check, fields, "regs", "regs_indices");
        check_same_length(check, fields, "uregs", "uregs_indices");
        check_value_width(check, fields);
    }
}

bool schema_accepts(struct fields fields)
{
    struct check check = {0};
    check_line(&check, fields);
    return check.fault_count == 0;
}

void schema_explain(struct fields fields, uint64_t line_number, size_t most,
                    struct messages *errors)
{
    check_line(&(struct check){.most = most, .line_number = line_number, .errors = errors}, fields);
}
