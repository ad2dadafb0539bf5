#include "base/messages.h"

#include "base/json/writer.h"
#include "base/plain_text.h"

#include <stdarg.h>
#include <stdio.h>

void messages_add(struct messages *messages, const char *format, ...)
{
    struct error message;
    va_list args;
    va_start(args, format);
    vsnprintf(message.message, sizeof message.message, format, args);
    va_end(args);
    buffer_append(&messages->text, message.message, strlen(message.message) + 1);
    messages->count++;
}

const char *messages_next(const struct messages *messages, const char *previous)
{
    size_t offset = previous ? (size_t)(previous - messages->text.data) + strlen(previous) + 1 : 0;
    return offset < messages->text.size ? messages->text.data + offset : NULL;
}

void messages_append_text(const struct messages *messages, size_t most, struct buffer *out)
{
    size_t shown = 0;
    for (const char *at = NULL; shown < most && (at = messages_next(messages, at)); shown++) {
        buffer_puts(out, "   ");
        plain_text_append(span_of(at), out);
        buffer_putc(out, '\n');
    }
    if (shown < messages->count)
        buffer_printf(out, "   ... and %zu more\n", messages->count - shown);
}

void messages_append_json(const struct messages *messages, const char *key, struct buffer *json)
{
    json_open_array(json, key);
    for (const char *at = NULL; (at = messages_next(messages, at));)
        json_put_string(json, NULL, at);
    json_close_array(json);
    json->failed |= messages->text.failed;
}

void messages_free(struct messages *messages)
{
    buffer_free(&messages->text);
    messages->count = 0;
}
