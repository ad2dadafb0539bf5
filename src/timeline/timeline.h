/* Draws one launch's trace as a timeline of its warps: see docs/guides/timeline.md. */
#pragma once

#include "base/range.h"
#include "trace/reader.h"

enum {
    TIMELINE_MAX_REGISTERS = 16,
};

enum value_style {
    VALUES_HEX,
    VALUES_INTEGER,
    VALUES_FLOAT,
};

struct chosen_register {
    bool is_uniform;
    uint8_t number;
};

struct timeline_options {
    struct range ctas;         /* by x + gx * (y + gy * z) */
    struct range warps;        /* within a CTA */
    struct range microseconds; /* from the first moment of those warps */
    uint64_t max_events;
    struct chosen_register registers[TIMELINE_MAX_REGISTERS];
    size_t register_count;
    enum value_style style;
};

struct timeline_summary {
    size_t events;
    size_t warps;
    bool has_clocks; /* otherwise it is in instruction order */
};

struct warp_timeline;

/* Reads the trace and lays out every slice. With too many, the error says which filter to use. */
struct warp_timeline *warp_timeline_load(const char *path, const struct timeline_options *options,
                                         struct trace_reader_options reading, struct error *err);
void warp_timeline_free(struct warp_timeline *timeline);

struct timeline_summary warp_timeline_summary(const struct warp_timeline *timeline);

/* Hands a Chrome JSON document to `drain`, in pieces. False if that refuses or memory runs out. */
bool warp_timeline_write(const struct warp_timeline *timeline,
                         bool (*drain)(void *context, const char *bytes, size_t count),
                         void *context);
