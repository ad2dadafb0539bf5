#include "vliw/json_stream.h"

#include "base/span.h"
#include "base/util.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

bool json_stream_open(struct json_stream *stream, const char *text, size_t size, struct error *err)
{
    *stream = (struct json_stream){text, text, text + size,
                                   json_tokener_new_ex(JSON_STREAM_DEPTH_LIMIT), err};
    if (!stream->tokener)
        return fail_memory(err);
    json_tokener_set_flags(stream->tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8 |
                                                JSON_TOKENER_ALLOW_TRAILING_CHARS);
    struct span rest = {text, size};
    span_take(&rest, BYTE_ORDER_MARK);
    stream->at = rest.text;
    return true;
}

void json_stream_close(struct json_stream *stream)
{
    if (stream->tokener)
        json_tokener_free(stream->tokener);
}

/* The next character that is not white space, or -1 at the end. */
static int peek(struct json_stream *stream)
{
    for (; stream->at < stream->end; stream->at++) {
        char next = *stream->at;
        if (next != ' ' && next != '\n' && next != '\r' && next != '\t')
            return (unsigned char)next;
    }
    return -1;
}

static bool take(struct json_stream *stream, char punctuation)
{
    bool found = peek(stream) == punctuation;
    stream->at += found;
    return found;
}

static bool fail_expecting(struct json_stream *stream, const char *wanted)
{
    int next = peek(stream);
    if (next < 0)
        return fail(stream->err, "expected %s, but the file ends", wanted);
    if (next < ' ' || next > '~')
        return fail(stream->err, "expected %s, not the byte 0x%02x; the file must be JSON in UTF-8",
                    wanted, next);
    return fail(stream->err, "expected %s, not '%c'", wanted, next);
}

bool json_stream_value(struct json_stream *stream,
                       bool (*use)(void *context, struct json_object *value), void *context)
{
    if (peek(stream) == ']' || peek(stream) < 0)
        return fail_expecting(stream, "a value");
    size_t size = min_u64((size_t)(stream->end - stream->at), JSON_STREAM_VALUE_LIMIT);
    errno = 0;
    struct json_object *value = json_tokener_parse_ex(stream->tokener, stream->at, (int)size);
    if (!value && errno == ENOMEM)
        return fail_memory(stream->err);
    enum json_tokener_error status = json_tokener_get_error(stream->tokener);
    size_t used = json_tokener_get_parse_end(stream->tokener);

    if (status != json_tokener_success && used == JSON_STREAM_VALUE_LIMIT)
        return fail(stream->err, "a value is longer than the limit of %d bytes",
                    JSON_STREAM_VALUE_LIMIT);
    if (status == json_tokener_continue)
        return fail(stream->err, "the file ends too early");
    if (status == json_tokener_error_depth)
        return fail(stream->err, "nested deeper than the limit of %d", JSON_STREAM_DEPTH_LIMIT);
    if (status != json_tokener_success) {
        stream->at += used;
        return fail(stream->err, "not JSON: %s", json_tokener_error_desc(status));
    }

    /* So that a complaint about the value names the line where it starts. */
    const char *start = stream->at;
    stream->at += used;
    bool ok = use(context, value);
    if (!ok && stream->at == start + used)
        stream->at = start;
    json_object_put(value);
    return ok;
}

bool json_stream_array(struct json_stream *stream, bool (*visit)(void *context, size_t index),
                       void *context)
{
    if (!take(stream, '['))
        return fail_expecting(stream, "an array");
    if (take(stream, ']'))
        return true;
    size_t index = 0;
    do {
        if (!visit(context, index++))
            return false;
    } while (take(stream, ','));
    return take(stream, ']') || fail_expecting(stream, "',' or ']'");
}

struct member_visitor {
    struct json_stream *stream;
    bool (*visit)(void *context, const char *key);
    void *context;
};

static bool visit_member(void *context, struct json_object *key)
{
    struct member_visitor *visitor = context;
    const char *text;
    return json_text(key, &text, visitor->stream->err) &&
           (take(visitor->stream, ':') || fail_expecting(visitor->stream, "':'")) &&
           visitor->visit(visitor->context, text);
}

bool json_stream_object(struct json_stream *stream, bool (*visit)(void *context, const char *key),
                        void *context)
{
    if (!take(stream, '{'))
        return fail_expecting(stream, "an object");
    if (take(stream, '}'))
        return true;
    do {
        if (peek(stream) != '"')
            return fail_expecting(stream, "a key in double quotes");
        if (!json_stream_value(stream, visit_member,
                               &(struct member_visitor){stream, visit, context}))
            return false;
    } while (take(stream, ','));
    return take(stream, '}') || fail_expecting(stream, "',' or '}'");
}

bool json_stream_finish(struct json_stream *stream)
{
    return peek(stream) < 0 || fail_expecting(stream, "the end of the file");
}

size_t json_stream_line(const struct json_stream *stream)
{
    return 1 + span_count(span_between(stream->start, stream->at), '\n');
}

static const char *show(struct json_object *value)
{
    return json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE);
}

bool json_text(struct json_object *value, const char **text, struct error *err)
{
    if (!json_object_is_type(value, json_type_string))
        return fail(err, "expected a string, not %.80s", show(value));
    *text = json_object_get_string(value);
    return strlen(*text) == (size_t)json_object_get_string_len(value) ||
           fail(err, "%.80s holds a NUL", show(value));
}

bool json_integer(struct json_object *value, int64_t min, int64_t max, int64_t *number,
                  struct error *err)
{
    if (!json_object_is_type(value, json_type_int))
        return fail(err, "expected an integer, not %.80s", show(value));
    *number = json_object_get_int64(value);
    /* json-c clamps what is too large, so its lowest value may stand for any below it. */
    if (*number == INT64_MIN || json_object_get_uint64(value) > INT64_MAX)
        return fail(err, "an integer must be less than 2^63 in size");
    if (*number < min || *number > max)
        return fail(err, "%" PRId64 " is not from %" PRId64 " to %" PRId64, *number, min, max);
    return true;
}
