/* Draws any trace, whose timeline must then be valid JSON. */
#include "../support/fuzz_file.h"

#include "base/json/scan.h"
#include "timeline/timeline.h"

static bool append_as_one_line(void *json, const char *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_putc(json, bytes[i] == '\n' ? ' ' : bytes[i]);
    return true;
}

static bool is_ascii(const struct buffer *text)
{
    bool all = true;
    for (size_t i = 0; i < text->size; i++)
        all &= (unsigned char)text->data[i] < 0x80;
    return all;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct timeline_options options = {
        .ctas.last = UINT64_MAX,
        .warps.last = UINT64_MAX,
        .microseconds = {size % 3, UINT64_MAX},
        .max_events = 2000,
        .registers = {{false, 2}, {true, 4}},
        .register_count = size % 2 ? 2 : 0,
    };
    struct error err;
    struct buffer json = {0};
    struct warp_timeline *timeline =
        warp_timeline_load(fuzz_file(data, size), &options, (struct trace_reader_options){0}, &err);
    if (timeline && warp_timeline_write(timeline, append_as_one_line, &json) && is_ascii(&json) &&
        !scan_value(&json))
        abort();
    buffer_free(&json);
    warp_timeline_free(timeline);
    return 0;
}
