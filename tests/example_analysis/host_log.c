/* The `host_log` analysis: every host event, as a line of JSON in host_log.jsonl. */
#include "analysis/analysis.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const names[] = {
    "launch",      "withdraw",    "submit",      "copy",         "fill",       "record",
    "stream_wait", "sync_stream", "sync_marker", "sync_context", "stream_end", "context_end",
    "allocate",    "map",         "free",        "create",       "share",
};

static void *start_run(void)
{
    return fopen("host_log.jsonl", "w");
}

static void put_numbers(FILE *file, const char *key, const uint64_t *numbers, size_t count)
{
    fprintf(file, ",\"%s\":[", key);
    for (size_t i = 0; i < count; i++)
        fprintf(file, "%s%" PRIu64, i > 0 ? "," : "", numbers[i]);
    fputc(']', file);
}

static void put_box(FILE *file, const char *key, struct host_box box)
{
    uint64_t all[] = {box.address, box.width,     box.height,
                      box.depth,   box.row_pitch, box.layer_pitch};
    put_numbers(file, key, all, sizeof all / sizeof *all);
}

static void put_details(FILE *file, const struct host_event *event)
{
    const struct host_memory *memory = &event->memory;
    if (event->kind == HOST_LAUNCH || event->kind == HOST_WITHDRAW) {
        fprintf(file, ",\"launch_id\":%" PRIu64, event->launch_id);
    } else if (event->kind == HOST_SUBMIT) {
        put_numbers(file, "selected", event->work.selected, event->work.selected_count);
        fprintf(file, ",\"has_untraced\":%d,\"has_branches\":%d", event->work.has_untraced,
                event->work.has_branches);
    } else if (event->kind == HOST_COPY || event->kind == HOST_FILL) {
        put_box(file, "to", event->transfer.to);
        put_box(file, "from", event->transfer.from);
        fprintf(file, ",\"to_device\":%d", event->transfer.to.is_device);
    } else if (event->kind >= HOST_ALLOCATE) {
        put_numbers(file, "memory", (uint64_t[]){memory->address, memory->size, memory->handle}, 3);
    } else {
        fprintf(file, ",\"marker\":%" PRIu64 ",\"began_after\":%" PRIu64, event->marker,
                event->began_after);
    }
}

static void add_host_event(void *file, const struct host_event *event)
{
    fprintf(file, "{\"kind\":\"%s\",\"number\":%" PRIu64, names[event->kind], event->number);
    fprintf(file, ",\"stream\":%" PRIu64 ",\"is_async\":%d", event->stream, event->is_async);
    put_details(file, event);
    fputs("}\n", file);
}

const struct analysis host_log_analysis = {
    .needs.host_events = UINT32_MAX, /* or only some, as in BIT(HOST_COPY) | BIT(HOST_FILL) */
    .start_run = start_run,
    .add_host_event = add_host_event,
};
