#include "analysis/hang/explanation.h"

#include "base/demangle.h"

#include <inttypes.h>
#include <json-c/json.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    EXPLANATION_VERSION = 1,
    RANGES_IN_AN_ARRAY = 16384, /* more than a GPU holds warps */
};

static struct json_object *attach(struct explanation *out, struct json_object *parent,
                                  const char *key, struct json_object *value)
{
    if (parent && value &&
        (key ? json_object_object_add(parent, key, value) : json_object_array_add(parent, value)) ==
            0)
        return value;
    json_object_put(value);
    out->failed = true;
    return NULL;
}

struct json_object *explanation_object(struct explanation *out, struct json_object *parent,
                                       const char *key)
{
    return attach(out, parent, key, json_object_new_object());
}

struct json_object *explanation_array(struct explanation *out, struct json_object *parent,
                                      const char *key)
{
    return attach(out, parent, key, json_object_new_array());
}

void explanation_number(struct explanation *out, struct json_object *parent, const char *key,
                        uint64_t value)
{
    attach(out, parent, key, json_object_new_uint64(value));
}

/* Written by hand, since the program's locale may have a decimal comma. */
void explanation_percent(struct explanation *out, struct json_object *parent, const char *key,
                         double value)
{
    unsigned tenths = (unsigned)(value * 10 + 0.5);
    char text[16];
    snprintf(text, sizeof text, "%u.%u", tenths / 10, tenths % 10);
    attach(out, parent, key, json_object_new_double_s(value, text));
}

void explanation_flag(struct explanation *out, struct json_object *parent, const char *key,
                      bool value)
{
    attach(out, parent, key, json_object_new_boolean(value));
}

void explanation_string(struct explanation *out, struct json_object *parent, const char *key,
                        const char *value)
{
    if (value)
        attach(out, parent, key, json_object_new_string(value));
}

void explanation_hex(struct explanation *out, struct json_object *parent, const char *key,
                     uint64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "0x%" PRIx64, value);
    explanation_string(out, parent, key, text);
}

void explanation_triple(struct explanation *out, struct json_object *parent, const char *key,
                        const uint32_t values[3])
{
    struct json_object *array = explanation_array(out, parent, key);
    for (unsigned axis = 0; axis < 3; axis++)
        explanation_number(out, array, NULL, values[axis]);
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
    *out = (struct explanation){
        .paths = paths,
        .code = end->code,
        .text = text,
        .root = json_object_new_object(),
    };
    explanation_number(out, out->root, "version", EXPLANATION_VERSION);
    explanation_number(out, out->root, "launch_id", paths->launch_id);
    explanation_string(out, out->root, "kernel", launch->kernel->unmangled_name);
    explanation_triple(out, out->root, "grid", launch->grid);
    explanation_triple(out, out->root, "block", launch->block);
    explanation_string(out, out->root, "cause", end->stop.reason);
    explanation_say(out, "Launch %" PRIu64 ", %.200s%s%s", paths->launch_id,
                    launch->kernel->unmangled_name, end->stop.reason ? ": " : "",
                    end->stop.reason ? end->stop.reason : "");
    out->depth = 1;
}

bool explanation_end(struct explanation *out, bool is_indented, struct buffer *json,
                     struct error *err)
{
    int style = is_indented ? JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED : 0;
    const char *text =
        json_object_to_json_string_ext(out->root, style | JSON_C_TO_STRING_NOSLASHESCAPE);
    if (text)
        buffer_printf(json, "%s\n", text);
    bool ok = text && !out->failed && !out->paths->failed && !out->text->failed;
    json_object_put(out->root);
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

static const struct source_place *record_place(struct explanation *out, struct json_object *parent,
                                               uint32_t opcode_id)
{
    const struct source_place *innermost = kernel_code_place(out->code, opcode_id);
    explanation_hex(out, parent, "pc", out->paths->pcs[opcode_id]);
    explanation_string(out, parent, "sass", explanation_sass(out, opcode_id));
    struct json_object *frames = explanation_array(out, parent, "source");
    for (const struct source_place *place = innermost; place; place = place->inlined_at) {
        struct json_object *frame = explanation_object(out, frames, NULL);
        char *function = demangle(place->function);
        explanation_string(out, frame, "file", place->file);
        explanation_number(out, frame, "line", place->line);
        explanation_string(out, frame, "function",
                           function ? without_internal_prefix(function) : NULL);
        free(function);
    }
    return innermost;
}

void explanation_place(struct explanation *out, struct json_object *parent, uint32_t opcode_id)
{
    const struct source_place *innermost = record_place(out, parent, opcode_id);
    out->depth++;
    for (const struct source_place *place = innermost; place; place = place->inlined_at)
        say_frame(out, place == innermost ? "at" : "inlined at", place);
    explanation_say(out, "0x%04x  %s", out->paths->pcs[opcode_id],
                    explanation_sass(out, opcode_id));
    out->depth--;
}

void explanation_brief_place(struct explanation *out, struct json_object *parent,
                             uint32_t opcode_id)
{
    const struct source_place *place = record_place(out, parent, opcode_id);
    while (place && place->inlined_at)
        place = place->inlined_at;
    struct phrase line = {""};
    if (place)
        snprintf(line.text, sizeof line.text, "%.120s:%u  ", basename(place->file), place->line);
    explanation_say(out, "  %s0x%04x  %s", line.text, out->paths->pcs[opcode_id],
                    explanation_sass(out, opcode_id));
}

void explanation_ranges(struct explanation *out, struct json_object *parent, const char *key,
                        const struct number_set *set)
{
    struct json_object *array = explanation_array(out, parent, key);
    size_t count = set->ranges.count;
    for (size_t i = 0; i < count && i <= RANGES_IN_AN_ARRAY; i++)
        explanation_string(out, array, NULL,
                           i < RANGES_IN_AN_ARRAY ? number_set_range(set, i).text : "...");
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
