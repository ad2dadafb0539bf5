/* An explanation in the making, in words and as JSON side by side. A failed allocation sticks. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/hang/number_set.h"
#include "analysis/hang/warp_paths.h"

struct json_object;

struct story {
    struct warp_paths *paths;
    const struct kernel_code *code;
    struct buffer *text;
    unsigned depth; /* of the text's indentation */
    struct json_object *root;
    bool failed;
};

/* Opens with which launch it is, and why it stopped. */
void story_begin(struct story *story, struct warp_paths *paths, const struct scene *scene,
                 struct buffer *text);

/* Appends the JSON, and frees the story. */
bool story_end(struct story *story, bool is_indented, struct buffer *json, struct error *err);

/* One line of text. */
void story_say(struct story *story, const char *format, ...) PRINTF_LIKE(2);

/* These add to an object, or with a NULL key to an array. */
struct json_object *story_object(struct story *story, struct json_object *parent, const char *key);
struct json_object *story_array(struct story *story, struct json_object *parent, const char *key);
void story_number(struct story *story, struct json_object *parent, const char *key, uint64_t value);
void story_percent(struct story *story, struct json_object *parent, const char *key, double value);
void story_hex(struct story *story, struct json_object *parent, const char *key, uint64_t value);
void story_flag(struct story *story, struct json_object *parent, const char *key, bool value);
void story_string(struct story *story, struct json_object *parent, const char *key,
                  const char *value);
void story_triple(struct story *story, struct json_object *parent, const char *key,
                  const uint32_t values[3]);

const char *story_sass(const struct story *story, uint32_t opcode_id);

/* Gives `parent` the instruction's `pc`, `sass` and `source`, and says them on indented lines. */
void story_place(struct story *story, struct json_object *parent, uint32_t opcode_id);

/* The same with one line: the instruction, and the outermost of its source lines. */
void story_brief_place(struct story *story, struct json_object *parent, uint32_t opcode_id);

/* An array such as ["0-3","7"]. */
void story_ranges(struct story *story, struct json_object *parent, const char *key,
                  const struct number_set *set);

/* "warp 5 (warp 1 of CTA 2,0,0)" */
struct phrase story_warp_phrase(const struct story *story, uint32_t warp);

struct roll_call {
    struct number_set exited;
    struct number_set live;
    struct number_set unseen;
};

/* Sorts all of the launch's warps. */
void story_call_roll(struct story *story, struct roll_call *sets);
void roll_call_free(struct roll_call *sets);
