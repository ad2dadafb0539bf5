#include "base/json/writer.h"

#include "base/digits.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    NUMBER_ROOM = 32,
};

static bool needs_comma(const struct buffer *json)
{
    char last = json->size > 0 ? json->data[json->size - 1] : '\n';
    return last != '{' && last != '[' && last != ':' && last != '\n' && last != ' ';
}

/* Writes the comma and the key, where they are due, and then `text`. */
static void put(struct buffer *json, struct span key, struct span text)
{
    char *at = buffer_reserve(json, key.size + text.size + sizeof ",\"\":");
    if (!at)
        return;
    if (needs_comma(json))
        *at++ = ',';
    if (key.text)
        at = put_text(put_bytes(put_text(at, "\""), key.text, key.size), "\":");
    json->size = (size_t)(put_bytes(at, text.text, text.size) - json->data);
}

static struct span span_or_absent(const char *text)
{
    return text ? span_of(text) : (struct span){0};
}

static void put_literal(struct buffer *json, const char *key, const char *text)
{
    put(json, span_or_absent(key), span_of(text));
}

void json_open_object(struct buffer *json, const char *key)
{
    put_literal(json, key, "{");
}

void json_close_object(struct buffer *json)
{
    buffer_putc(json, '}');
}

void json_open_array(struct buffer *json, const char *key)
{
    put_literal(json, key, "[");
}

void json_close_array(struct buffer *json)
{
    buffer_putc(json, ']');
}

void json_close_line(struct buffer *json)
{
    buffer_puts(json, "}\n");
}

void json_put_null(struct buffer *json, const char *key)
{
    put_literal(json, key, "null");
}

void json_put_bool(struct buffer *json, const char *key, bool value)
{
    put_literal(json, key, value ? "true" : "false");
}

void json_put_unsigned(struct buffer *json, const char *key, uint64_t value)
{
    char digits[NUMBER_ROOM];
    put(json, span_or_absent(key), span_between(digits, put_u64(digits, value)));
}

void json_put_signed(struct buffer *json, const char *key, int64_t value)
{
    put_literal(json, key, "");
    buffer_printf(json, "%" PRId64, value);
}

void json_put_decimal(struct buffer *json, const char *key, double value, int places)
{
    put_literal(json, key, "");
    buffer_printf(json, "%.*f", places, value);
}

void json_put_string(struct buffer *json, const char *key, const char *text)
{
    if (text)
        json_put_span(json, key, span_of(text));
    else
        json_put_null(json, key);
}

void json_put_span(struct buffer *json, const char *key, struct span text)
{
    put_literal(json, key, "");
    value_append_string(text, json);
}

void json_put_format(struct buffer *json, const char *key, const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0) {
        json->failed = true;
        return;
    }
    json_put_string(json, key, text);
    free(text);
}

void json_put_strings(struct buffer *json, const char *key, const char *const *texts, size_t count)
{
    json_open_array(json, key);
    for (size_t i = 0; i < count; i++)
        json_put_string(json, NULL, texts[i]);
    json_close_array(json);
}

void json_put_u32s(struct buffer *json, const char *key, const uint32_t *values, size_t count)
{
    json_open_array(json, key);
    for (size_t i = 0; i < count; i++)
        json_put_unsigned(json, NULL, values[i]);
    json_close_array(json);
}

void json_put_u64s(struct buffer *json, const char *key, const uint64_t *values, size_t count)
{
    json_open_array(json, key);
    for (size_t i = 0; i < count; i++)
        json_put_unsigned(json, NULL, values[i]);
    json_close_array(json);
}

void json_put_value(struct buffer *json, const char *key, struct span value)
{
    put(json, span_or_absent(key), value.size > 0 ? value : span_of("null"));
}

void json_put_field(struct buffer *json, struct field field)
{
    put(json, field.name, field.value);
}

void json_put_fields(struct buffer *json, const char *key, struct fields fields)
{
    json_open_object(json, key);
    for (size_t i = 0; i < fields.count; i++)
        json_put_field(json, fields.items[i]);
    json_close_object(json);
}

void json_put_all(struct buffer *json, const struct buffer *parts)
{
    json->failed |= parts->failed;
    if (parts->size > 0)
        json_put_value(json, NULL, span_of_buffer(parts));
}
