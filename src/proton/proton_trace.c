#include "proton/proton_trace.h"

#include "trace/input.h"
#include "trace/json_file.h"

#include <math.h>
#include <stdlib.h>

enum {
    MAX_FILE_SIZE = 512 << 20,
    UNITS_IN_A_MICROSECOND = 1000,
};

static struct span text_member(json_object *event, const char *key)
{
    json_object *value = json_object_object_get(event, key);
    if (!json_object_is_type(value, json_type_string))
        return span_of("");
    return (struct span){json_object_get_string(value), (size_t)json_object_get_string_len(value)};
}

static bool take_spaces(struct span *rest)
{
    size_t before = rest->size;
    *rest = span_trim(*rest);
    return rest->size < before;
}

/* "add_kernel Core3 CTA11". */
static bool find_place(struct span pid, struct proton_event *event)
{
    while (span_take_through(&pid, "Core")) {
        struct span rest = pid;
        if (span_take_number(&rest, 10, &event->core) && take_spaces(&rest) &&
            span_take(&rest, "CTA") && span_take_number(&rest, 10, &event->cta))
            return true;
    }
    return false;
}

static uint64_t find_warp(struct span tid)
{
    uint64_t warp = 0;
    while (span_take_through(&tid, "warp ") && !span_take_number(&tid, 10, &warp))
        continue;
    return warp;
}

static bool read_time(json_object *event, const char *key, double *time, struct error *err)
{
    json_object *value = json_object_object_get(event, key);
    *time = json_object_get_double(value) * UNITS_IN_A_MICROSECOND;
    bool is_number =
        json_object_is_type(value, json_type_double) || json_object_is_type(value, json_type_int);
    return (is_number && isfinite(*time)) || fail(err, "'%s' is not a number", key);
}

static bool read_event(json_object *object, size_t position, struct proton_trace *trace,
                       struct error *err)
{
    struct proton_event event = {
        .local_warp = find_warp(text_member(object, "tid")),
        .position = position,
        .name = text_member(object, "name"),
        .category = text_member(object, "cat"),
    };
    bool is_label = span_is(text_member(object, "ph"), "M");
    if (is_label || !find_place(text_member(object, "pid"), &event))
        return true;
    if (!read_time(object, "dur", &event.cycles, err) ||
        !read_time(object, "ts", &event.timestamp_ns, err))
        return fail_at(err, "traceEvents[%zu]", position);
    trace->events[trace->count++] = event;
    return true;
}

static bool read_events(struct proton_trace *trace, struct error *err)
{
    json_object *events = trace->document;
    if (json_object_is_type(events, json_type_object))
        events = json_object_object_get(events, "traceEvents");
    if (!json_object_is_type(events, json_type_array))
        return fail(err, "not a Chrome trace: it has no array 'traceEvents'");

    size_t count = json_object_array_length(events);
    trace->events = calloc(count + 1, sizeof *trace->events);
    if (!trace->events)
        return fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        if (!read_event(json_object_array_get_idx(events, i), i, trace, err))
            return false;
    }
    return trace->count > 0 ||
           fail(err, "no event has a pid like 'Core0 CTA0', as Proton's instrumentation gives");
}

bool proton_trace_read(const char *path, struct proton_trace *trace, struct error *err)
{
    *trace = (struct proton_trace){.document = json_file_read(path, MAX_FILE_SIZE, err)};
    return trace->document && (read_events(trace, err) || fail_at(err, "%s", input_name(path)));
}

void proton_trace_free(struct proton_trace *trace)
{
    json_object_put(trace->document);
    free(trace->events);
}
