/* A list of sentences, for people or as JSON. Start from all zeros. */
#pragma once

#include "base/buffer.h"

struct messages {
    size_t count;
    struct buffer text; /* each ends with a NUL */
};

void messages_add(struct messages *messages, const char *format, ...) PRINTF_LIKE(2);

/* Appends the first so many, one to an indented line, and says how many more there are. */
void messages_append_text(const struct messages *messages, size_t most, struct buffer *out);

/* Appends an array of strings. `key` is as for the JSON writer. */
void messages_append_json(const struct messages *messages, const char *key, struct buffer *json);

/* The message after `previous`, or the first for NULL. NULL after the last. */
const char *messages_next(const struct messages *messages, const char *previous);

void messages_free(struct messages *messages);
