#include "base/json/value.h"

#include "base/utf8.h"

enum {
    LONGEST_ESCAPE = 6,
    HIGH_SURROGATE = 0xd800,
    LOW_SURROGATE = 0xdc00,
    SURROGATE_COUNT = 0x400,
    REPLACEMENT_CHARACTER = 0xfffd,
    SAFE_DIGITS = 19, /* so many cannot overflow 64 bits */
};

static const char escape_letters[] = "\"\\bfnrt";
static const char escaped_characters[] = "\"\\\b\f\n\r\t";

int value_choice(struct span value, const char *const *choices)
{
    for (int i = 0; choices[i]; i++) {
        if (value_is_string(value, choices[i]))
            return i;
    }
    return -1;
}

bool value_unsigned(struct span value, uint64_t max, uint64_t *number)
{
    return span_number(value, 10, number) && *number <= max;
}

bool value_hex(struct span value, uint64_t max, uint64_t *number)
{
    return span_take(&value, "\"0x") && span_take_number(&value, 16, number) && value.size == 1 &&
           *number <= max;
}

int value_unsigned_array(struct span value, uint64_t max, uint64_t *numbers, int room)
{
    if (!value_opens_with(value, '['))
        return -1;
    if (value.size == 2)
        return 0;

    const char *at = value.text;
    for (int count = 0; count < room;) {
        const char *start = ++at;
        uint64_t number = 0;
        for (; is_digit(*at); at++)
            number = number * 10 + (uint64_t)(*at - '0');
        if (at - start > SAFE_DIGITS && !span_number(span_between(start, at), 10, &number))
            return -1;
        if (number > max)
            return -1;
        numbers[count++] = number;
        if (*at != ',')
            return *at == ']' ? count : -1;
    }
    return -1;
}

static const char *string_end(const char *at)
{
    for (at++; *at != '"'; at++)
        at += *at == '\\';
    return at + 1;
}

static const char *item_end(const char *at, const char *limit)
{
    /* A row of plain numbers, the usual item, ends at the first bracket. */
    if (*at == '[' && is_digit(at[1])) {
        const char *stop = at + 1 + strcspn(at + 1, "[]\"");
        if (*stop == ']')
            return stop + 1;
    }
    for (int depth = 0; at < limit && (depth > 0 || *at != ',');) {
        depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
        at = *at == '"' ? string_end(at) : at + 1;
    }
    return at;
}

bool value_next_item(struct span *rest, struct span *item)
{
    if (rest->size == 0)
        return false;
    const char *limit = span_end(*rest);
    const char *end = item_end(rest->text, limit);
    *item = span_between(rest->text, end);
    *rest = span_between(end < limit ? end + 1 : end, limit);
    return true;
}

bool value_next_field(struct span *rest, struct field *field)
{
    if (rest->size == 0)
        return false;
    const char *colon = string_end(rest->text);
    field->name = span_between(rest->text + 1, colon - 1);
    *rest = span_between(colon + 1, span_end(*rest));
    return value_next_item(rest, &field->value);
}

struct span value_member(struct span object, struct span name)
{
    struct span found = {0};
    if (!value_opens_with(object, '{'))
        return found;
    struct field field;
    for (struct span rest = value_inside(object); value_next_field(&rest, &field);) {
        if (span_equal(field.name, name))
            found = field.value;
    }
    return found;
}

struct span value_last_item(struct span array)
{
    struct span item = {0};
    struct span rest = value_opens_with(array, '[') ? value_inside(array) : item;
    while (value_next_item(&rest, &item))
        continue;
    return item;
}

static uint32_t read_four_digits(const char *at)
{
    uint64_t code = 0;
    span_number((struct span){at, 4}, 16, &code);
    return (uint32_t)code;
}

uint32_t escape_read(const char **at)
{
    char letter = (*at)[1];
    if (letter != 'u') {
        *at += 2;
        const char *known = strchr(escape_letters, letter);
        return (uint32_t)(known ? escaped_characters[known - escape_letters] : letter);
    }
    uint32_t code = read_four_digits(*at + 2);
    *at += LONGEST_ESCAPE;
    if (code - HIGH_SURROGATE >= SURROGATE_COUNT || (*at)[0] != '\\' || (*at)[1] != 'u')
        return code;
    uint32_t low = read_four_digits(*at + 2) - LOW_SURROGATE;
    if (low >= SURROGATE_COUNT)
        return code;
    *at += LONGEST_ESCAPE;
    return 0x10000 + (code - HIGH_SURROGATE) * SURROGATE_COUNT + low;
}

/* Half of a surrogate pair becomes the replacement character. */
static char *write_utf8(char *to, uint32_t character)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    if (character - HIGH_SURROGATE < 2 * SURROGATE_COUNT)
        character = REPLACEMENT_CHARACTER;
    int trailing = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *to++ = (char)(leads[trailing] | character >> 6 * trailing);
    while (trailing-- > 0)
        *to++ = (char)(0x80 | (character >> 6 * trailing & 0x3f));
    return to;
}

char *escape_write(char *to, uint32_t character)
{
    if (character >= ' ' && character != '"' && character != '\\')
        return write_utf8(to, character);
    const char *known = character ? strchr(escaped_characters, (int)character) : NULL;
    *to++ = '\\';
    if (known) {
        *to++ = escape_letters[known - escaped_characters];
        return to;
    }
    to = mempcpy(to, character < 0x10 ? "u000" : "u001", 4);
    *to++ = "0123456789abcdef"[character & 0xf];
    return to;
}

void value_append_text(struct span value, struct buffer *out)
{
    if (!value_opens_with(value, '"')) {
        buffer_append(out, value.text, value.size);
        return;
    }
    char *to = buffer_reserve(out, value.size);
    if (!to)
        return;
    for (const char *from = value.text + 1; *from != '"';) {
        if (*from == '\\')
            to = write_utf8(to, escape_read(&from));
        else
            *to++ = *from++;
    }
    out->size = (size_t)(to - out->data);
}

struct span value_text(struct span value, struct buffer *scratch)
{
    if (!value_opens_with(value, '"'))
        return value;
    if (!memchr(value.text, '\\', value.size))
        return value_inside(value);
    scratch->size = 0;
    value_append_text(value, scratch);
    return (struct span){buffer_string(scratch), scratch->size};
}

char *value_copy_string(struct span value)
{
    if (!value_opens_with(value, '"'))
        return NULL;
    struct buffer text = {0};
    value_append_text(value, &text);
    return buffer_take_string(&text);
}

void value_append_string(struct span text, struct buffer *json)
{
    char *to = buffer_reserve(json, text.size * LONGEST_ESCAPE + 2);
    if (!to)
        return;
    *to++ = '"';
    for (size_t i = 0; i < text.size; i++) {
        if (!(text.text[i] & 0x80)) {
            to = escape_write(to, (uint32_t)text.text[i]);
            continue;
        }
        /* A path may hold any bytes, and one such would make parsers refuse the whole file. */
        size_t size = utf8_character_size((struct span){text.text + i, text.size - i});
        to = size ? mempcpy(to, text.text + i, size) : write_utf8(to, REPLACEMENT_CHARACTER);
        i += size ? size - 1 : 0;
    }
    *to++ = '"';
    json->size = (size_t)(to - json->data);
}

static void break_line(int depth, struct buffer *json)
{
    buffer_putc(json, '\n');
    while (depth-- > 0)
        buffer_append(json, "  ", 2);
}

static bool is_opening(char character)
{
    return character == '[' || character == '{';
}

static bool is_closing(char character)
{
    return character == ']' || character == '}';
}

void value_append_indented(const struct buffer *tidy, int depth, struct buffer *json)
{
    json->failed |= tidy->failed;
    for (const char *at = tidy->data; !json->failed && at < tidy->data + tidy->size;) {
        bool is_empty = is_opening(at[0]) && is_closing(at[1]);
        const char *end = *at == '"' ? string_end(at) : at + 1 + is_empty;
        if (is_closing(*at))
            break_line(--depth, json);
        buffer_append(json, at, (size_t)(end - at));
        if (*at == ':')
            buffer_putc(json, ' ');
        else if (*at == ',')
            break_line(depth, json);
        else if (is_opening(*at) && !is_empty)
            break_line(++depth, json);
        at = end;
    }
}

void value_append_document(const struct buffer *tidy, struct buffer *json)
{
    value_append_indented(tidy, 0, json);
    buffer_putc(json, '\n');
}
