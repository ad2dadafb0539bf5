#include "analysis/hang/explanation.h"

#include "base/demangle.h"

#include <inttypes.h>
#include <json-c/json.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    STORY_VERSION = 1,
    RANGES_IN_AN_ARRAY = 16384, /* more than a GPU holds warps */
};

static struct json_object *attach(struct story *story, struct json_object *parent, const char *key,
                                  struct json_object *value)
{
    if (parent && value &&
        (key ? json_object_object_add(parent, key, value) : json_object_array_add(parent, value)) ==
            0)
        return value;
    json_object_put(value);
    story->failed = true;
    return NULL;
}

struct json_object *story_object(struct story *story, struct json_object *parent, const char *key)
{
    return attach(story, parent, key, json_object_new_object());
}

struct json_object *story_array(struct story *story, struct json_object *parent, const char *key)
{
    return attach(story, parent, key, json_object_new_array());
}

void story_number(struct story *story, struct json_object *parent, const char *key, uint64_t value)
{
    attach(story, parent, key, json_object_new_uint64(value));
}

/* Written by hand, since the program's locale may have a decimal comma. */
void story_percent(struct story *story, struct json_object *parent, const char *key, double value)
{
    unsigned tenths = (unsigned)(value * 10 + 0.5);
    char text[16];
    snprintf(text, sizeof text, "%u.%u", tenths / 10, tenths % 10);
    attach(story, parent, key, json_object_new_double_s(value, text));
}

void story_flag(struct story *story, struct json_object *parent, const char *key, bool value)
{
    attach(story, parent, key, json_object_new_boolean(value));
}

void story_string(struct story *story, struct json_object *parent, const char *key,
                  const char *value)
{
    if (value)
        attach(story, parent, key, json_object_new_string(value));
}

void story_hex(struct story *story, struct json_object *parent, const char *key, uint64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "0x%" PRIx64, value);
    story_string(story, parent, key, text);
}

void story_triple(struct story *story, struct json_object *parent, const char *key,
                  const uint32_t values[3])
{
    struct json_object *array = story_array(story, parent, key);
    for (unsigned axis = 0; axis < 3; axis++)
        story_number(story, array, NULL, values[axis]);
}

void story_say(struct story *story, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *line;
    if (vasprintf(&line, format, args) >= 0) {
        buffer_printf(story->text, "%*s%s\n", 2 * (int)story->depth, "", line);
        free(line);
    } else {
        story->failed = true;
    }
    va_end(args);
}

void story_begin(struct story *story, struct warp_paths *paths, const struct scene *scene,
                 struct buffer *text)
{
    const struct trace_launch *launch = paths->launch;
    *story = (struct story){
        .paths = paths,
        .code = scene->code,
        .text = text,
        .root = json_object_new_object(),
    };
    story_number(story, story->root, "version", STORY_VERSION);
    story_number(story, story->root, "launch_id", paths->launch_id);
    story_string(story, story->root, "kernel", launch->kernel->unmangled_name);
    story_triple(story, story->root, "grid", launch->grid);
    story_triple(story, story->root, "block", launch->block);
    story_string(story, story->root, "cause", scene->cause);
    story_say(story, "Launch %" PRIu64 ", %.200s%s%s", paths->launch_id,
              launch->kernel->unmangled_name, scene->cause ? ": " : "",
              scene->cause ? scene->cause : "");
    story->depth = 1;
}

bool story_end(struct story *story, bool is_indented, struct buffer *json, struct error *err)
{
    int style = is_indented ? JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED : 0;
    const char *text =
        json_object_to_json_string_ext(story->root, style | JSON_C_TO_STRING_NOSLASHESCAPE);
    if (text)
        buffer_printf(json, "%s\n", text);
    bool ok = text && !story->failed && !story->paths->failed && !story->text->failed;
    json_object_put(story->root);
    return (ok && !json->failed) || fail_memory(err);
}

const char *story_sass(const struct story *story, uint32_t opcode_id)
{
    const char *sass = kernel_sass(story->paths->launch->kernel, opcode_id);
    return sass ? sass : "";
}

/* nvcc puts what has internal linkage in a namespace with a made-up name. */
static const char *without_internal_prefix(const char *name)
{
    const char *end = strncmp(name, "_INTERNAL_", strlen("_INTERNAL_")) ? NULL : strstr(name, "::");
    return end ? end + 2 : name;
}

static void say_frame(struct story *story, const char *lead, const struct source_place *place)
{
    char *function = demangle(place->function);
    const char *name = function ? without_internal_prefix(function) : "";
    size_t length = name[0] ? 1 + strcspn(name + 1, "(") : 0;
    story_say(story, "%s %s:%u%s%.*s", lead, basename(place->file), place->line,
              length ? " in " : "", (int)min_u64(length, 100), name);
    free(function);
}

static const struct source_place *record_place(struct story *story, struct json_object *parent,
                                               uint32_t opcode_id)
{
    const struct source_place *innermost = kernel_code_place(story->code, opcode_id);
    story_hex(story, parent, "pc", story->paths->pcs[opcode_id]);
    story_string(story, parent, "sass", story_sass(story, opcode_id));
    struct json_object *frames = story_array(story, parent, "source");
    for (const struct source_place *place = innermost; place; place = place->inlined_at) {
        struct json_object *frame = story_object(story, frames, NULL);
        char *function = demangle(place->function);
        story_string(story, frame, "file", place->file);
        story_number(story, frame, "line", place->line);
        story_string(story, frame, "function", function ? without_internal_prefix(function) : NULL);
        free(function);
    }
    return innermost;
}

void story_place(struct story *story, struct json_object *parent, uint32_t opcode_id)
{
    const struct source_place *innermost = record_place(story, parent, opcode_id);
    story->depth++;
    for (const struct source_place *place = innermost; place; place = place->inlined_at)
        say_frame(story, place == innermost ? "at" : "inlined at", place);
    story_say(story, "0x%04x  %s", story->paths->pcs[opcode_id], story_sass(story, opcode_id));
    story->depth--;
}

void story_brief_place(struct story *story, struct json_object *parent, uint32_t opcode_id)
{
    const struct source_place *place = record_place(story, parent, opcode_id);
    while (place && place->inlined_at)
        place = place->inlined_at;
    struct phrase line = {""};
    if (place)
        snprintf(line.text, sizeof line.text, "%.120s:%u  ", basename(place->file), place->line);
    story_say(story, "  %s0x%04x  %s", line.text, story->paths->pcs[opcode_id],
              story_sass(story, opcode_id));
}

void story_ranges(struct story *story, struct json_object *parent, const char *key,
                  const struct number_set *set)
{
    struct json_object *array = story_array(story, parent, key);
    size_t count = number_set_range_count(set);
    for (size_t i = 0; i < count && i <= RANGES_IN_AN_ARRAY; i++)
        story_string(story, array, NULL,
                     i < RANGES_IN_AN_ARRAY ? number_set_range(set, i).text : "...");
    story->failed |= set->ranges.failed;
}

struct phrase story_warp_phrase(const struct story *story, uint32_t warp)
{
    const struct trace_launch *launch = story->paths->launch;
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

void story_call_roll(struct story *story, struct roll_call *sets)
{
    const struct warp_paths *paths = story->paths;
    struct buffer seen = {0};
    warp_paths_list(&paths->live, &seen);
    warp_paths_list(&paths->exits, &seen);

    *sets = (struct roll_call){0};
    uint64_t next = 0;
    for (size_t i = 0; i < seen.size / sizeof(uint32_t); i++) {
        uint32_t warp = ((const uint32_t *)seen.data)[i];
        number_set_add(&sets->unseen, next, warp - next);
        number_set_add(id_map_get(&paths->live, warp) ? &sets->live : &sets->exited, warp, 1);
        next = (uint64_t)warp + 1;
    }
    number_set_add(&sets->unseen, next, launch_warp_count(paths->launch) - next);
    story->failed |= seen.failed;
    buffer_free(&seen);
}

void roll_call_free(struct roll_call *sets)
{
    buffer_free(&sets->exited.ranges);
    buffer_free(&sets->live.ranges);
    buffer_free(&sets->unseen.ranges);
}
