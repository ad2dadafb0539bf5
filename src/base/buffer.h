/* A growing run of bytes. A failed allocation sticks, so callers check `failed` once. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <string.h>

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

/* The slow half of buffer_reserve. */
char *buffer_grow(struct buffer *buffer, size_t count);

/* Room for `count` more bytes at the end, or NULL. The caller adds what it uses to `size`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t count)
{
    bool fits = buffer->data && !buffer->failed && count <= buffer->capacity - buffer->size;
    return fits ? buffer->data + buffer->size : buffer_grow(buffer, count);
}

static inline void buffer_append(struct buffer *buffer, const void *bytes, size_t count)
{
    char *end = buffer_reserve(buffer, count);
    if (end && count > 0) {
        memcpy(end, bytes, count);
        buffer->size += count;
    }
}

void buffer_puts(struct buffer *buffer, const char *text);
void buffer_putc(struct buffer *buffer, char character);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

/* The content as a C string, or "" after a failure. The terminator is not counted in `size`. */
const char *buffer_string(struct buffer *buffer);

/* Frees the buffer, and returns its content as a string for the caller to free. NULL after a
   failure. */
char *buffer_take_string(struct buffer *buffer);

void buffer_free(struct buffer *buffer);

/* Frees the buffer, and gives a large one's pages back to the system. malloc would keep them for
   this thread, so each of a pool's threads would hold as much as its largest job had needed. */
void buffer_give_back(struct buffer *buffer);
