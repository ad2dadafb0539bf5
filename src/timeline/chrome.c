#include "timeline/chrome.h"

#include "trace/digits.h"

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

static char *put_quoted(char *out, const char *text)
{
    *out++ = '"';
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte < ' ') {
            out = put_text(out, "\\u00");
            *out++ = (char)('0' + byte / 16);
            *out++ = "0123456789abcdef"[byte % 16];
            continue;
        }
        if (byte == '"' || byte == '\\')
            *out++ = '\\';
        *out++ = *text;
    }
    *out++ = '"';
    return out;
}

/* The format counts microseconds, and allows fractions. */
static char *put_time(char *out, uint64_t time, enum chrome_unit unit)
{
    if (unit == CHROME_MICROSECONDS)
        return put_u64(out, time);
    out = put_u64(out, time / 1000);
    *out++ = '.';
    for (unsigned place = 100; place > 0; place /= 10)
        *out++ = (char)('0' + time / place % 10);
    return out;
}

static char *put_track(char *out, struct chrome_track track)
{
    out = put_u64(put_text(out, ",\"pid\":"), track.process);
    return put_u64(put_text(out, ",\"tid\":"), track.thread);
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

static char *begin_event(struct chrome_trace *trace, const char *name, size_t text_room)
{
    if (trace->pending.size >= DRAIN_SIZE)
        chrome_flush(trace);
    char *out = buffer_reserve(&trace->pending, EVENT_FRAME_SIZE + quoted_room(name) + text_room);
    return out ? put_quoted(put_text(out, "{\"name\":"), name) : NULL;
}

static void end_event(struct chrome_trace *trace, char *out)
{
    trace->pending.size = (size_t)(put_text(out, "},\n") - trace->pending.data);
}

static void add_name(struct chrome_trace *trace, const char *kind, struct chrome_track track,
                     const char *name)
{
    char *out = begin_event(trace, kind, quoted_room(name));
    if (!out)
        return;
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

void chrome_add_slice(struct chrome_trace *trace, const struct chrome_slice *slice)
{
    size_t room = quoted_room(slice->category);
    for (size_t i = 0; i < slice->argument_count; i++)
        room += quoted_room(slice->arguments[i].name) + quoted_room(slice->arguments[i].text);

    char *out = begin_event(trace, slice->name, room);
    if (!out)
        return;
    out = put_quoted(put_text(out, ",\"cat\":"), slice->category);
    out = put_track(put_text(out, ",\"ph\":\"X\""), slice->track);
    out = put_time(put_text(out, ",\"ts\":"), slice->start, trace->unit);
    out = put_time(put_text(out, ",\"dur\":"), slice->duration, trace->unit);
    if (slice->argument_count > 0)
        out = put_arguments(out, slice->arguments, slice->argument_count);
    end_event(trace, out);
}

void chrome_free(struct chrome_trace *trace)
{
    buffer_free(&trace->pending);
}
