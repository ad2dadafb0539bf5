/* An explanation in the making, in words and as JSON side by side. A failed allocation sticks. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/hang/number_set.h"
#include "analysis/hang/warp_paths.h"

enum {
    EXPLANATION_VERSION = 1,
};

/* A name in the JSON, and the same in the text. */
struct wording {
    const char *name;
    const char *words;
};

/* Of a hang's groups and a fault's suspects. Each list ends with zeros. */
extern const struct wording group_states[], suspect_kinds[];

struct explanation {
    struct warp_paths *paths;
    const struct kernel_code *code;
    struct buffer *text;
    unsigned depth;     /* of the text's indentation */
    struct buffer json; /* tidy, with its outermost object open */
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

/* A string such as "0x1f0". `key` is as for the JSON writer. */
void explanation_hex(struct explanation *out, const char *key, uint64_t value);

const char *explanation_sass(const struct explanation *out, uint32_t opcode_id);

/* Gives the open object the instruction's `pc`, `sass` and `source`, and says them on indented
 * lines. */
void explanation_place(struct explanation *out, uint32_t opcode_id);

/* As explanation_place, on one line: the instruction, and the outermost of its source lines. */
void explanation_brief_place(struct explanation *out, uint32_t opcode_id);

/* An array such as ["0-3","7"]. */
void explanation_ranges(struct explanation *out, const char *key, const struct number_set *set);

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
