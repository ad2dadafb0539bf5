#include "base/buffer.h"

#include "base/util.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SMALLEST_CAPACITY = 256,
    SMALLEST_GIVEN_BACK = 256 << 10,
};

char *buffer_grow(struct buffer *buffer, size_t count)
{
    if (buffer->failed)
        return NULL;

    size_t capacity = max_u64(2 * buffer->capacity, buffer->size + count + SMALLEST_CAPACITY);
    char *data = count < SIZE_MAX / 2 ? realloc(buffer->data, capacity) : NULL;
    if (!data) {
        buffer->failed = true;
        return NULL;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return data + buffer->size;
}

void buffer_puts(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_putc(struct buffer *buffer, char character)
{
    buffer_append(buffer, &character, 1);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, args);
    va_end(args);

    char *end = buffer_reserve(buffer, length + 1);
    if (!end)
        return;
    va_start(args, format);
    vsnprintf(end, length + 1, format, args);
    va_end(args);
    buffer->size += length;
}

const char *buffer_string(struct buffer *buffer)
{
    char *end = buffer_reserve(buffer, 1);
    if (!end)
        return "";
    *end = '\0';
    return buffer->data;
}

char *buffer_take_string(struct buffer *buffer)
{
    const char *text = buffer_string(buffer);
    char *copy = buffer->failed ? NULL : strdup(text);
    buffer_free(buffer);
    return copy;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_give_back(struct buffer *buffer)
{
    if (buffer->size >= SMALLEST_GIVEN_BACK) {
        uintptr_t page = (uintptr_t)getpagesize();
        uintptr_t first = round_up((uintptr_t)buffer->data, page);
        uintptr_t end = ((uintptr_t)buffer->data + buffer->capacity) / page * page;
        madvise((void *)first, end - first, MADV_DONTNEED);
    }
    buffer_free(buffer);
}
