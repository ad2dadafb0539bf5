/* Writes tidy JSON to the end of a buffer. value_append_indented lays it out as a document.
 *
 * The writer keeps no state: it adds a comma unless the buffer is empty or ends with an opening
 * bracket, a colon or white space. So a buffer may hold many lines, or some members or items for
 * json_put_all to add to another. A `key` must need no escapes, and is NULL outside an object. */
#pragma once

#include "base/json/value.h"

void json_open_object(struct buffer *json, const char *key);
void json_close_object(struct buffer *json);
void json_open_array(struct buffer *json, const char *key);
void json_close_array(struct buffer *json);

/* Closes the object that is a line of NDJSON. */
void json_close_line(struct buffer *json);

void json_put_null(struct buffer *json, const char *key);
void json_put_bool(struct buffer *json, const char *key, bool value);
void json_put_unsigned(struct buffer *json, const char *key, uint64_t value);
void json_put_signed(struct buffer *json, const char *key, int64_t value);
void json_put_decimal(struct buffer *json, const char *key, double value, int places);

/* Strings. NULL becomes null. */
void json_put_string(struct buffer *json, const char *key, const char *text);
void json_put_span(struct buffer *json, const char *key, struct span text);
void json_put_format(struct buffer *json, const char *key, const char *format, ...) PRINTF_LIKE(3);

/* Whole arrays. */
void json_put_strings(struct buffer *json, const char *key, const char *const *texts, size_t count);
void json_put_u32s(struct buffer *json, const char *key, const uint32_t *values, size_t count);
void json_put_u64s(struct buffer *json, const char *key, const uint64_t *values, size_t count);

/* A value that is JSON already. An absent or empty one becomes null. */
void json_put_value(struct buffer *json, const char *key, struct span value);

/* A member, or an object of members, as they were read. */
void json_put_field(struct buffer *json, struct field field);
void json_put_fields(struct buffer *json, const char *key, struct fields fields);

/* The members or items, if any, that were written to another buffer. Passes on its failure. */
void json_put_all(struct buffer *json, const struct buffer *parts);
