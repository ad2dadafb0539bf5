/* Walks the outer arrays and objects of a JSON text, and has json-c parse one value at a time.
 *
 * A whole unrolled kernel would take json-c over a hundred times its size in memory. */
#pragma once

#include "base/error.h"

#include <json-c/json.h>

enum {
    JSON_STREAM_VALUE_LIMIT = 1 << 16, /* bytes */
    JSON_STREAM_DEPTH_LIMIT = 32,
};

struct json_stream {
    const char *start;
    const char *at;
    const char *end;
    struct json_tokener *tokener;
    struct error *err; /* gets every failure */
};

bool json_stream_open(struct json_stream *stream, const char *text, size_t size, struct error *err);
void json_stream_close(struct json_stream *stream);

/* Each visitor must take the next value from the stream, in any of these three ways. */
bool json_stream_array(struct json_stream *stream, bool (*visit)(void *context, size_t index),
                       void *context);
bool json_stream_object(struct json_stream *stream, bool (*visit)(void *context, const char *key),
                        void *context);

/* The value lasts until `use` returns. */
bool json_stream_value(struct json_stream *stream,
                       bool (*use)(void *context, struct json_object *value), void *context);

/* Fails unless only white space is left. */
bool json_stream_finish(struct json_stream *stream);

/* The number of the line that the stream has reached, from 1. */
size_t json_stream_line(const struct json_stream *stream);

/* A string value as a C string. Fails for any other value, and for one that holds a NUL. */
bool json_text(struct json_object *value, const char **text, struct error *err);

/* Fails for anything but an integer that fits. */
bool json_integer(struct json_object *value, int64_t min, int64_t max, int64_t *number,
                  struct error *err);
