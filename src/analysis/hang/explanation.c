#include "analysis/hang/explanation.h"

#include "base/demangle.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    RANGES_IN_AN_ARRAY = 16384, /* more than a GPU holds warps */
};

void explanation_hex(struct explanation *out, const char *key, uint64_t value)
{
    json_put_format(&out->json, key, "0x%" PRIx64, value);
}

/* What is not known is left out. */
static void put_if_known(struct explanation *out, const char *key, const char *text)
{
    if (text)
        json_put_string(&out->json, key, text);
}

void explanation_say(struct explanation *out, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *line;
    if (vasprintf(&line, format, args) >= 0) {
        buffer_printf(out->text, "%*s%s\n", 2 * (int)out->depth, "", line);
        free(line);
    } else {
        out->failed = true;
    }
    va_end(args);
}

void explanation_begin(struct explanation *out, struct warp_paths *paths,
                       const struct launch_end *end, struct buffer *text)
{
    const struct trace_launch *launch = paths->launch;
    *out = (struct explanation){.paths = paths, .code = end->code, .text = text};
    json_open_object(&out->json, NULL);
    json_put_unsigned(&out->json, "version", EXPLANATION_VERSION);
    json_put_unsigned(&out->json, "launch_id", paths->launch_id);
    json_put_string(&out->json, "kernel", launch->kernel->unmangled_name);
    json_put_u32s(&out->json, "grid", launch->grid, 3);
    json_put_u32s(&out->json, "block", launch->block, 3);
    put_if_known(out, "cause", end->stop.reason);
    explanation_say(out, "Launch %" PRIu64 ", %.200s%s%s", paths->launch_id,
                    launch->kernel->unmangled_name, end->stop.reason ? ": " : "",
                    end->stop.reason ? end->stop.reason : "");
    out->depth = 1;
}

/* In these documents an empty array closes on a line of its own, as any other does. */
static void append_indented(const struct buffer *tidy, struct buffer *json)
{
    struct buffer indented = {0};
    value_append_indented(tidy, 0, &indented);
    for (struct span rest = span_of_buffer(&indented), line; span_take_item(&rest, '\n', &line);) {
        size_t closing = span_ends_with(line, "[],") ? 2 : span_ends_with(line, "[]");
        buffer_append(json, line.text, line.size - closing);
        if (closing > 0)
            buffer_printf(json, "\n%*s%.*s", (int)strspn(line.text, " "), "", (int)closing,
                          span_end(line) - closing);
        buffer_puts(json, rest.text ? "\n" : "");
    }
    json->failed |= indented.failed;
    buffer_free(&indented);
}

bool explanation_end(struct explanation *out, bool is_indented, struct buffer *json,
                     struct error *err)
{
    json_close_object(&out->json);
    if (is_indented)
        append_indented(&out->json, json);
    else
        buffer_append(json, out->json.data, out->json.size);
    buffer_putc(json, '\n');
    bool ok = !out->json.failed && !out->failed && !out->paths->failed && !out->text->failed;
    buffer_free(&out->json);
    return (ok && !json->failed) || fail_memory(err);
}

const char *explanation_sass(const struct explanation *out, uint32_t opcode_id)
{
    const char *sass = kernel_sass(out->paths->launch->kernel, opcode_id);
    return sass ? sass : "";
}

/* nvcc puts what has internal linkage in a namespace with a made-up name. */
static const char *without_internal_prefix(const char *name)
{
    const char *end = strncmp(name, "_INTERNAL_", strlen("_INTERNAL_")) ? NULL : strstr(name, "::");
    return end ? end + 2 : name;
}

static void say_frame(struct explanation *out, const char *lead, const struct source_place *place)
{
    char *function = demangle(place->function);
    const char *name = function ? without_internal_prefix(function) : "";
    size_t length = name[0] ? 1 + strcspn(name + 1, "(") : 0;
    explanation_say(out, "%s %s:%u%s%.*s", lead, basename(place->file), place->line,
                    length ? " in " : "", (int)min_u64(length, 100), name);
    free(function);
}

static const struct source_place *record_place(struct explanation *out, uint32_t opcode_id)
{
    const struct source_place *innermost = kernel_code_place(out->code, opcode_id);
    explanation_hex(out, "pc", out->paths->pcs[opcode_id]);
    json_put_string(&out->json, "sass", explanation_sass(out, opcode_id));
    json_open_array(&out->json, "source");
    for (const struct source_place *place = innermost; place; place = place->inlined_at) {
        json_open_object(&out->json, NULL);
        char *function = demangle(place->function);
        put_if_known(out, "file", place->file);
        json_put_unsigned(&out->json, "line", place->line);
        put_if_known(out, "function", function ? without_internal_prefix(function) : NULL);
        json_close_object(&out->json);
        free(function);
    }
    json_close_array(&out->json);
    return innermost;
}

void explanation_place(struct explanation *out, uint32_t opcode_id)
{
    const struct source_place *innermost = record_place(out, opcode_id);
    out->depth++;
    for (const struct source_place *place = innermost; place; place = place->inlined_at)
        say_frame(out, place == innermost ? "at" : "inlined at", place);
    explanation_say(out, "0x%04x  %s", out->paths->pcs[opcode_id],
                    explanation_sass(out, opcode_id));
    out->depth--;
}

void explanation_brief_place(struct explanation *out, uint32_t opcode_id)
{
    const struct source_place *place = record_place(out, opcode_id);
    while (place && place->inlined_at)
        place = place->inlined_at;
    struct phrase line = {""};
    if (place)
        snprintf(line.text, sizeof line.text, "%.120s:%u  ", basename(place->file), place->line);
    explanation_say(out, "  %s0x%04x  %s", line.text, out->paths->pcs[opcode_id],
                    explanation_sass(out, opcode_id));
}

void explanation_ranges(struct explanation *out, const char *key, const struct number_set *set)
{
    json_open_array(&out->json, key);
    size_t count = set->ranges.count;
    for (size_t i = 0; i < count && i <= RANGES_IN_AN_ARRAY; i++)
        json_put_string(&out->json, NULL,
                        i < RANGES_IN_AN_ARRAY ? number_set_range(set, i).text : "...");
    json_close_array(&out->json);
    out->failed |= set->ranges.failed;
}

struct phrase explanation_warp_phrase(const struct explanation *out, uint32_t warp)
{
    const struct trace_launch *launch = out->paths->launch;
    uint32_t cta[3];
    launch_find_cta(launch, warp, cta);
    struct phrase phrase;
    if (launch_warp_count(launch) == launch_warps_per_cta(launch))
        snprintf(phrase.text, sizeof phrase.text, "warp %u", warp);
    else
        snprintf(phrase.text, sizeof phrase.text, "warp %u (warp %u of CTA %u,%u,%u)", warp,
                 warp % launch_warps_per_cta(launch), cta[0], cta[1], cta[2]);
    return phrase;
}

void warp_states_sort(struct explanation *out, struct warp_states *sets)
{
    const struct warp_paths *paths = out->paths;
    struct warp_list seen = {0};
    warp_paths_list(&paths->live, &seen);
    warp_paths_list(&paths->exits, &seen);

    *sets = (struct warp_states){0};
    uint64_t next = 0;
    for (size_t i = 0; i < seen.count; i++) {
        uint32_t warp = seen.items[i];
        number_set_add(&sets->unseen, next, warp - next);
        number_set_add(id_map_get(&paths->live, warp) ? &sets->live : &sets->exited, warp, 1);
        next = (uint64_t)warp + 1;
    }
    number_set_add(&sets->unseen, next, launch_warp_count(paths->launch) - next);
    out->failed |= seen.failed;
    array_free(&seen);
}

void warp_states_free(struct warp_states *sets)
{
    array_free(&sets->exited.ranges);
    array_free(&sets->live.ranges);
    array_free(&sets->unseen.ranges);
}
