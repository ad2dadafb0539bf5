/* A growing run of bytes. A failed allocation sticks, so callers check `failed` once. */
#pragma once

#include "base/error.h"

#include <stddef.h>

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

/* Room for `count` more bytes at the end, or NULL. The caller adds what it uses to `size`. */
char *buffer_reserve(struct buffer *buffer, size_t count);

void buffer_append(struct buffer *buffer, const void *bytes, size_t count);
void buffer_puts(struct buffer *buffer, const char *text);
void buffer_putc(struct buffer *buffer, char character);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

/* The content as a C string, or "" after a failure. The terminator is not counted in `size`. */
const char *buffer_string(struct buffer *buffer);

void buffer_free(struct buffer *buffer);
