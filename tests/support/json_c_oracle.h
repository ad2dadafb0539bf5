/* Holds the line scanner against json-c. */
#pragma once

#include "base/json/scan.h"
#include "base/json/writer.h"

#include <json-c/json.h>
#include <stdlib.h>

/* NULL unless the whole text is one value. */
static inline json_object *oracle_parse(struct span text)
{
    char *copy = strndup(text.text, text.size);
    json_tokener *tokener = json_tokener_new_ex(SCAN_MAX_DEPTH + 1);
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    json_object *value = json_tokener_parse_ex(tokener, copy, (int)strlen(copy) + 1);
    json_tokener_free(tokener);
    free(copy);
    return value;
}

static inline bool oracle_same_value(struct span value, json_object *expected);

static inline bool oracle_same_string(struct span value, json_object *expected)
{
    struct buffer scratch = {0};
    struct span text = {json_object_get_string(expected),
                        (size_t)json_object_get_string_len(expected)};
    bool same = value_opens_with(value, '"') && span_equal(value_text(value, &scratch), text);
    buffer_free(&scratch);
    return same;
}

static inline bool oracle_same_array(struct span value, json_object *expected)
{
    enum {
        ROOM = 64,
    };
    uint64_t numbers[ROOM];
    int number_count = value_unsigned_array(value, UINT64_MAX, numbers, ROOM);
    size_t count = 0;
    struct span item;
    for (struct span rest = value_inside(value); value_next_item(&rest, &item); count++) {
        json_object *wanted = json_object_array_get_idx(expected, count);
        if (!oracle_same_value(item, wanted) ||
            ((int)count < number_count && numbers[count] != json_object_get_uint64(wanted)))
            return false;
    }
    return count == json_object_array_length(expected) &&
           (number_count < 0 || (size_t)number_count == count);
}

static inline bool oracle_same_object(struct span value, json_object *expected)
{
    struct buffer name = {0};
    bool same = true;
    json_object_object_foreach (expected, key, member) {
        name.size = 0;
        /* The scanner keeps bytes that are not UTF-8, which the writer would replace. */
        for (const char *at = key; *at; at++) {
            char escaped[8] = {*at};
            char *end = *at & 0x80 ? escaped + 1 : escape_write(escaped, (uint32_t)*at);
            buffer_append(&name, escaped, (size_t)(end - escaped));
        }
        struct span found = value_member(value, (struct span){buffer_string(&name), name.size});
        same = same && found.text && oracle_same_value(found, member);
    }
    buffer_free(&name);
    return same;
}

static inline bool oracle_same_value(struct span value, json_object *expected)
{
    uint64_t number;
    if (json_object_is_type(expected, json_type_string))
        return oracle_same_string(value, expected);
    if (json_object_is_type(expected, json_type_array))
        return value_opens_with(value, '[') && oracle_same_array(value, expected);
    if (json_object_is_type(expected, json_type_object))
        return oracle_same_object(value, expected);
    if (value_unsigned(value, UINT64_MAX, &number))
        return number == json_object_get_uint64(expected);

    json_object *again = oracle_parse(value);
    bool same = json_object_equal(again, expected);
    json_object_put(again);
    return same;
}

struct verdict {
    struct scan_fault fault;
    bool json_c_accepts;
    bool agree; /* if the scanner accepts: json-c does too, and finds the same values */
};

/* `text` must hold no newline. */
static inline struct verdict oracle_judge(struct span text)
{
    static struct field fields[SCAN_MAX_FIELDS];
    struct buffer line = {0};
    struct buffer rebuilt = {0};
    struct scanned_line scanned;
    buffer_append(&line, text.text, text.size);
    scan_pad(&line);
    bool took_the_line = scan_line(line.data, fields, &scanned) == line.data + text.size + 1;
    json_put_fields(&rebuilt, NULL, (struct fields){fields, scanned.field_count});

    json_object *expected = oracle_parse(text);
    struct verdict verdict = {scanned.fault, json_object_is_type(expected, json_type_object),
                              took_the_line};
    if (scanned.text.text) {
        verdict.agree &= verdict.json_c_accepts &&
                         span_equal(scanned.text, (struct span){rebuilt.data, rebuilt.size}) &&
                         oracle_same_value(scanned.text, expected);
    }
    json_object_put(expected);
    buffer_free(&line);
    buffer_free(&rebuilt);
    return verdict;
}
