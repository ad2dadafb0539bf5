#include "base/span.h"

#include "base/util.h"

int span_compare(struct span a, struct span b)
{
    size_t common = min_u64(a.size, b.size);
    int order = common > 0 ? memcmp(a.text, b.text, common) : 0;
    return order ? order : compare_u64(a.size, b.size);
}

static void advance(struct span *rest, size_t count)
{
    rest->text += count;
    rest->size -= count;
}

static bool is_blank(char character)
{
    return character == ' ' || character == '\t' || character == '\r' || character == '\n';
}

struct span span_trim(struct span span)
{
    while (span.size > 0 && is_blank(span.text[0]))
        advance(&span, 1);
    while (span.size > 0 && is_blank(span.text[span.size - 1]))
        span.size--;
    return span;
}

bool span_ends_with(struct span span, const char *suffix)
{
    size_t length = strlen(suffix);
    return span.size >= length && memcmp(span_end(span) - length, suffix, length) == 0;
}

size_t span_count(struct span span, char character)
{
    size_t count = 0;
    for (size_t i = 0; i < span.size; i++)
        count += span.text[i] == character;
    return count;
}

bool span_take(struct span *rest, const char *prefix)
{
    size_t length = 0;
    for (; prefix[length]; length++) {
        if (length == rest->size || rest->text[length] != prefix[length])
            return false;
    }
    advance(rest, length);
    return true;
}

static unsigned digit_value(char character)
{
    if (is_digit(character))
        return (unsigned)(character - '0');
    char lower = (char)(character | 0x20);
    return lower >= 'a' && lower <= 'f' ? (unsigned)(lower - 'a') + 10 : UINT8_MAX;
}

bool span_take_number(struct span *rest, unsigned base, uint64_t *number)
{
    uint64_t value = 0;
    size_t length = 0;
    for (; length < rest->size && digit_value(rest->text[length]) < base; length++) {
        if (__builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, digit_value(rest->text[length]), &value))
            return false;
    }
    if (length == 0)
        return false;
    advance(rest, length);
    *number = value;
    return true;
}

bool span_take_through(struct span *rest, const char *marker)
{
    size_t length = strlen(marker);
    const char *found = rest->text ? memmem(rest->text, rest->size, marker, length) : NULL;
    if (found)
        advance(rest, (size_t)(found - rest->text) + length);
    return found != NULL;
}

bool span_take_item(struct span *rest, char separator, struct span *item)
{
    if (!rest->text)
        return false;
    const char *found = memchr(rest->text, separator, rest->size);
    *item = found ? span_between(rest->text, found) : *rest;
    *rest = found ? span_between(found + 1, span_end(*rest)) : (struct span){0};
    return true;
}

bool span_number(struct span span, unsigned base, uint64_t *number)
{
    return span_take_number(&span, base, number) && span.size == 0;
}

bool list_take(struct span *rest, struct span *item)
{
    while (span_take_item(rest, ',', item)) {
        *item = span_trim(*item);
        if (item->size > 0)
            return true;
    }
    return false;
}

bool filters_select(const char *filters, const char *mangled, const char *demangled)
{
    bool is_empty = true;
    struct span rest = span_of(filters ? filters : "");
    for (struct span filter; list_take(&rest, &filter); is_empty = false) {
        if (memmem(mangled, strlen(mangled), filter.text, filter.size) ||
            memmem(demangled, strlen(demangled), filter.text, filter.size))
            return true;
    }
    return is_empty;
}
