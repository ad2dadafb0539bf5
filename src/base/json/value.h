/* JSON values, as spans of tidy text that scan.h has checked. Any of them may be absent. */
#pragma once

#include "base/buffer.h"
#include "base/span.h"

struct field {
    struct span name; /* without its quotes */
    struct span value;
};

struct fields {
    const struct field *items;
    size_t count;
};

/* Of two fields with one name, the later counts. */
static inline struct span fields_find(struct fields fields, struct span name)
{
    for (size_t i = fields.count; i-- > 0;) {
        if (span_equal(fields.items[i].name, name))
            return fields.items[i].value;
    }
    return (struct span){0};
}

static inline struct span fields_get(struct fields fields, const char *name)
{
    return fields_find(fields, span_of(name));
}

static inline bool value_opens_with(struct span value, char first)
{
    return value.text && value.size > 0 && value.text[0] == first;
}

/* What lies between a value's quotes or brackets. */
static inline struct span value_inside(struct span value)
{
    return (struct span){value.text + 1, value.size - 2};
}

/* Whether it is this string, which must need no escapes. */
static inline bool value_is_string(struct span value, const char *text)
{
    return value_opens_with(value, '"') && span_is(value_inside(value), text);
}

/* The string's position in a list that ends with NULL, or -1. */
int value_choice(struct span value, const char *const *choices);

/* A whole number from 0 to `max`. */
bool value_unsigned(struct span value, uint64_t max, uint64_t *number);

/* A string such as "0x1f0". */
bool value_hex(struct span value, uint64_t max, uint64_t *number);

/* An array of at most `room` whole numbers from 0 to `max`. Returns how many, or -1. */
int value_unsigned_array(struct span value, uint64_t max, uint64_t *numbers, int room);

/* Walk an array or an object. `rest` starts as value_inside of it. */
bool value_next_item(struct span *rest, struct span *item);
bool value_next_field(struct span *rest, struct field *field);

/* Absent unless `object` is an object with that field. */
struct span value_member(struct span object, struct span name);

/* Absent unless `array` is an array with items. */
struct span value_last_item(struct span array);

/* Appends a string's content, or any other value's JSON. */
void value_append_text(struct span value, struct buffer *out);

/* The same text, which is put in `scratch` only if it has escapes. */
struct span value_text(struct span value, struct buffer *scratch);

/* A string's content, for the caller to free. NULL for any other value. */
char *value_copy_string(struct span value);

/* Appends text as a tidy JSON string. */
void value_append_string(struct span text, struct buffer *json);

/* Appends tidy JSON indented by two, as it would look `depth` levels inside a document. */
void value_append_indented(const struct buffer *tidy, int depth, struct buffer *json);

/* Appends it as a whole file: indented, and with a last newline. */
void value_append_document(const struct buffer *tidy, struct buffer *json);

/* Reads the escape at `*at`, or both escapes of a surrogate pair, and returns the character. */
uint32_t escape_read(const char **at);

/* Writes a character as it stands in a tidy string, and returns the end: 6 bytes on at most. */
char *escape_write(char *to, uint32_t character);
