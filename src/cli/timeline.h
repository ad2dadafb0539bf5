/* What `timeline` and `watch` share: the flags that choose what to draw of a GPU trace. */
#pragma once

#include "cli/command.h"
#include "timeline/timeline.h"
#include "viewer/viewer.h"

extern const char *const value_styles[];

/* clang-format off */
#define TIMELINE_FLAGS                                                                             \
    {"ctas", .value = "A-B", .fallback = "0-",                                                     \
     .help = "Only these CTAs, numbered x + gx * (y + gy * z)"},                                   \
    {"warps", .value = "A-B", .fallback = "0-", .help = "Only these warps of each CTA"},           \
    {"time", .value = "A-B", .fallback = "0-",                                                     \
     .help = "Only these microseconds; without GPU clocks, these instructions"},                   \
    {"registers", .value = "LIST", .help = "Add a track for each of these, such as R4,UR6"},       \
    {"values", .value = "STYLE", .choices = value_styles, .fallback = "hex",                       \
     .help = "How to show their values"},                                                          \
    {"max-events", .value = "N", .fallback = "500000", .help = "Refuse to draw more than this"}
/* clang-format on */

bool timeline_parse_flags(const struct arguments *args, struct timeline_options *options,
                          struct error *err);

/* Gives the viewer the timeline of a trace, or of a folder's newest. */
struct trace_follower {
    const char *path;
    struct timeline_options options;
    struct buffer newest;
};

struct viewer_source follower_source(struct trace_follower *follower);
