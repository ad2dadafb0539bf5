/* A run of text that something else owns. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct span {
    const char *text; /* NULL if absent */
    size_t size;
};

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The arguments for "%.*s". */
#define SPAN_ARGS(span) (int)(span).size, (span).text

static inline struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

/* Valid until the buffer grows. */
static inline struct span span_of_buffer(const struct buffer *buffer)
{
    return (struct span){buffer->data, buffer->size};
}

static inline struct span span_between(const char *start, const char *end)
{
    return (struct span){start, (size_t)(end - start)};
}

static inline const char *span_end(struct span span)
{
    return span.text + span.size;
}

static inline bool span_equal(struct span a, struct span b)
{
    return a.size == b.size && (b.size == 0 || memcmp(a.text, b.text, b.size) == 0);
}

static inline bool span_is(struct span span, const char *text)
{
    return span_equal(span, span_of(text));
}

static inline bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

/* In byte order. */
int span_compare(struct span a, struct span b);

struct span span_trim(struct span span);

bool span_ends_with(struct span span, const char *suffix);

size_t span_count(struct span span, char character);

/* The span_take functions move `rest` past what they take, and leave it alone if they fail. */
bool span_take(struct span *rest, const char *prefix);

/* Digits alone, with no sign or prefix. Fails on overflow. */
bool span_take_number(struct span *rest, unsigned base, uint64_t *number);

/* Takes everything up to and including the first `marker`. */
bool span_take_through(struct span *rest, const char *marker);

/* Takes the text before the next separator, or all that is left. Then `rest` is absent. */
bool span_take_item(struct span *rest, char separator, struct span *item);

/* Whether the whole span is such a number. */
bool span_number(struct span span, unsigned base, uint64_t *number);

/* Takes the next item of a comma-separated list, trimmed. Skips empty ones. */
bool list_take(struct span *rest, struct span *item);

/* Whether a comma-separated list of substrings selects the kernel. An empty list, or
   NULL, selects all. */
bool filters_select(const char *filters, const char *mangled, const char *demangled);
