#include "viewer/chrome.h"

#include "base/digits.h"

#include <stdio.h>
#include <string.h>

enum {
    DRAIN_SIZE = 1 << 18,   /* small enough to stay in the cache */
    EVENT_FRAME_SIZE = 256, /* an event's keys, punctuation and numbers */
    LONGEST_ESCAPE = 6,
};

static size_t quoted_room(const char *text)
{
    return LONGEST_ESCAPE * strlen(text) + sizeof "\"\",";
}

static char *put_escape(char *out, unsigned char byte)
{
    if (byte >= ' ')
        return put_bytes(put_text(out, "\\"), &byte, 1);
    return out + snprintf(out, LONGEST_ESCAPE + 1, "\\u%04x", byte);
}

static inline char *put_quoted(char *out, const char *text)
{
    *out++ = '"';
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte < ' ' || byte == '"' || byte == '\\')
            out = put_escape(out, byte);
        else
            *out++ = *text;
    }
    *out++ = '"';
    return out;
}

static inline char *put_number(char *out, uint64_t number)
{
    return number <= UINT32_MAX ? put_u32(out, (uint32_t)number) : put_u64(out, number);
}

/* The format counts microseconds, and allows fractions. */
static inline char *put_time(char *out, uint64_t time, enum chrome_unit unit)
{
    if (unit == CHROME_MICROSECONDS)
        return put_number(out, time);
    out = put_number(out, time / 1000);
    *out++ = '.';
    for (unsigned place = 100; place > 0; place /= 10)
        *out++ = (char)('0' + time / place % 10);
    return out;
}

static inline char *put_track(char *out, struct chrome_track track)
{
    out = put_number(put_text(out, ",\"pid\":"), track.process);
    return put_number(put_text(out, ",\"tid\":"), track.thread);
}

static char *put_arguments(char *out, const struct chrome_argument *arguments, size_t count)
{
    out = put_text(out, ",\"args\":");
    for (size_t i = 0; i < count; i++) {
        *out++ = i == 0 ? '{' : ',';
        out = put_quoted(out, arguments[i].name);
        *out++ = ':';
        out = put_quoted(out, arguments[i].text);
    }
    *out++ = '}';
    return out;
}

void chrome_flush(struct chrome_trace *trace)
{
    if (!chrome_failed(trace) && trace->pending.size > 0)
        trace->refused = !trace->drain(trace->context, trace->pending.data, trace->pending.size);
    trace->pending.size = 0;
}

static char *begin_event(struct chrome_trace *trace, size_t text_room)
{
    if (trace->pending.size >= DRAIN_SIZE)
        chrome_flush(trace);
    return buffer_reserve(&trace->pending, EVENT_FRAME_SIZE + text_room);
}

static void end_event(struct chrome_trace *trace, char *out)
{
    trace->pending.size = (size_t)(put_text(out, "},\n") - trace->pending.data);
}

static void add_name(struct chrome_trace *trace, const char *kind, struct chrome_track track,
                     const char *name)
{
    char *out = begin_event(trace, quoted_room(name));
    if (!out)
        return;
    out = put_quoted(put_text(out, "{\"name\":"), kind);
    out = put_track(put_text(out, ",\"ph\":\"M\""), track);
    end_event(trace, put_arguments(out, &(struct chrome_argument){"name", name}, 1));
}

void chrome_name_process(struct chrome_trace *trace, uint64_t process, const char *name)
{
    add_name(trace, "process_name", (struct chrome_track){.process = process}, name);
}

void chrome_name_thread(struct chrome_trace *trace, struct chrome_track track, const char *name)
{
    add_name(trace, "thread_name", track, name);
}

static size_t label_room(const struct chrome_label *label)
{
    size_t room = quoted_room(label->name) + quoted_room(label->category);
    for (size_t i = 0; i < label->argument_count; i++)
        room += quoted_room(label->arguments[i].name) + quoted_room(label->arguments[i].text);
    return room;
}

static char *put_label(char *out, const struct chrome_label *label)
{
    out = put_quoted(put_text(out, "{\"name\":"), label->name);
    out = put_quoted(put_text(out, ",\"cat\":"), label->category);
    return label->argument_count > 0 ? put_arguments(out, label->arguments, label->argument_count)
                                     : out;
}

static void end_slice(struct chrome_trace *trace, char *out, const struct chrome_span *span)
{
    out = put_track(put_text(out, ",\"ph\":\"X\""), span->track);
    out = put_time(put_text(out, ",\"ts\":"), span->start, trace->unit);
    end_event(trace, put_time(put_text(out, ",\"dur\":"), span->duration, trace->unit));
}

void chrome_add_slice(struct chrome_trace *trace, const struct chrome_label *label,
                      const struct chrome_span *span)
{
    char *out = begin_event(trace, label_room(label));
    if (out)
        end_slice(trace, put_label(out, label), span);
}

void chrome_encode_label(struct buffer *encoded, const struct chrome_label *label)
{
    encoded->size = 0;
    char *out = buffer_reserve(encoded, EVENT_FRAME_SIZE + label_room(label));
    if (out)
        encoded->size = (size_t)(put_label(out, label) - out);
}

void chrome_add_encoded_slice(struct chrome_trace *trace, const struct buffer *encoded,
                              const struct chrome_span *span)
{
    trace->pending.failed |= encoded->failed;
    char *out = begin_event(trace, encoded->size);
    if (out)
        end_slice(trace, put_bytes(out, encoded->data, encoded->size), span);
}

void chrome_begin_document(struct chrome_trace *trace)
{
    buffer_puts(&trace->pending, "[\n");
}

void chrome_end_document(struct chrome_trace *trace)
{
    struct buffer *pending = &trace->pending;
    if (!pending->failed && pending->data[pending->size - 2] == ',')
        pending->size -= strlen(",\n");
    buffer_puts(pending, "\n]\n");
    chrome_flush(trace);
}

void chrome_free(struct chrome_trace *trace)
{
    buffer_free(&trace->pending);
}
