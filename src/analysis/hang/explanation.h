/* An explanation in the making, in words and as JSON side by side. A failed allocation sticks. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/hang/number_set.h"
#include "analysis/hang/warp_paths.h"

struct json_object;

struct explanation {
    struct warp_paths *paths;
    const struct kernel_code *code;
    struct buffer *text;
    unsigned depth; /* of the text's indentation */
    struct json_object *root;
    bool failed;
};

/* Opens with which launch it is, and why it stopped. */
void explanation_begin(struct explanation *out, struct warp_paths *paths,
                       const struct launch_end *end, struct buffer *text);

/* Appends the JSON, and frees the explanation. */
bool explanation_end(struct explanation *out, bool is_indented, struct buffer *json,
                     struct error *err);

/* One line of text. */
void explanation_say(struct explanation *out, const char *format, ...) PRINTF_LIKE(2);

/* These add to an object, or with a NULL key to an array. */
struct json_object *explanation_object(struct explanation *out, struct json_object *parent,
                                       const char *key);
struct json_object *explanation_array(struct explanation *out, struct json_object *parent,
                                      const char *key);
void explanation_number(struct explanation *out, struct json_object *parent, const char *key,
                        uint64_t value);
void explanation_percent(struct explanation *out, struct json_object *parent, const char *key,
                         double value);
void explanation_hex(struct explanation *out, struct json_object *parent, const char *key,
                     uint64_t value);
void explanation_flag(struct explanation *out, struct json_object *parent, const char *key,
                      bool value);
void explanation_string(struct explanation *out, struct json_object *parent, const char *key,
                        const char *value);
void explanation_triple(struct explanation *out, struct json_object *parent, const char *key,
                        const uint32_t values[3]);

const char *explanation_sass(const struct explanation *out, uint32_t opcode_id);

/* Gives `parent` the instruction's `pc`, `sass` and `source`, and says them on indented lines. */
void explanation_place(struct explanation *out, struct json_object *parent, uint32_t opcode_id);

/* As explanation_place, on one line: the instruction, and the outermost of its source lines. */
void explanation_brief_place(struct explanation *out, struct json_object *parent,
                             uint32_t opcode_id);

/* An array such as ["0-3","7"]. */
void explanation_ranges(struct explanation *out, struct json_object *parent, const char *key,
                        const struct number_set *set);

/* "warp 5 (warp 1 of CTA 2,0,0)" */
struct phrase explanation_warp_phrase(const struct explanation *out, uint32_t warp);

struct warp_states {
    struct number_set exited;
    struct number_set live;
    struct number_set unseen;
};

/* Sorts all of the launch's warps. */
void warp_states_sort(struct explanation *out, struct warp_states *sets);
void warp_states_free(struct warp_states *sets);
