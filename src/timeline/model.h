/* A timeline on its way from records to slices. Private to this folder. */
#pragma once

#include "base/array.h"
#include "code/clocks.h"
#include "code/code_map.h"
#include "code/kernel_code.h"
#include "timeline/timeline.h"

enum {
    NANOSECONDS_PER_MICROSECOND = 1000,
};

/* A warp at an instruction. With GPU clocks, only the timed instructions have one. */
struct point {
    uint32_t opcode_id;
    uint32_t pc;
    uint32_t step; /* how many instructions the warp was seen to run before it */
    bool runs;     /* the instruction's guard holds in some lane */
    bool is_brief; /* it has the SM and the global timer of the nearest point that is not */
    struct record_time time;
};

struct value_change {
    uint32_t step;
    uint32_t chosen; /* which of the chosen registers */
    size_t text;     /* an offset in `value_texts` */
};

struct known_lanes {
    uint32_t mask;
    uint32_t values[WARP_LANES];
};

struct warp_path {
    uint32_t warp; /* counted over the whole grid */
    uint32_t cta[3];
    ARRAY(struct point) points;
    ARRAY(struct value_change) changes;

    uint32_t steps;
    uint32_t last_opcode_id;
    uint32_t last_types;           /* the records that the latest step has had */
    struct known_lanes *registers; /* one for each that is chosen */
};

enum slice_kind {
    SLICE_KERNEL,
    SLICE_LOOP,
    SLICE_ITERATION,
    SLICE_REGION,
    SLICE_ACTIVITY,
    SLICE_INSTRUCTION,
    SLICE_TRACER,
    SLICE_VALUE,
};

struct slice {
    enum slice_kind kind;
    enum sass_activity activity;
    bool is_unfinished;
    const struct warp_path *path;
    const struct point *point;         /* where it starts */
    const struct value_change *change; /* of a value */
    uint64_t start;                    /* nanoseconds from the origin */
    uint64_t end;
    uint64_t length; /* cycles without the probes', or instructions */
    uint64_t number; /* of a region or an iteration; a loop's count of iterations */
};

struct warp_timeline {
    struct timeline_options options;
    struct trace_reader *reader; /* it holds the launch */
    const struct trace_launch *launch;
    uint32_t warps_per_cta;
    bool has_clocks;
    struct kernel_code *code; /* NULL without a cubin */
    struct code_map map;

    struct dictionary paths; /* struct warp_path, by warp */
    struct buffer value_texts;
    size_t held_bytes;
    struct clocks clocks;
    uint32_t shortest_probe; /* so far */
    uint64_t origin;         /* the first and last moment, on the global timer */
    uint64_t horizon;

    ARRAY(struct slice) slices; /* by warp, each ahead of those inside it */
    size_t drawn_warps;
};

/* Reads the rest of the trace into `paths`. */
bool paths_read(struct warp_timeline *timeline, struct error *err);
void paths_free(struct warp_timeline *timeline);

/* Notes the chosen registers that the record shows to have changed. */
bool values_note(struct warp_timeline *timeline, struct warp_path *path,
                 const struct record *record, struct error *err);

/* Appends the warp's slices that lie within the chosen time. Returns the time at which the
   timeline came to have more events than it may, or UINT64_MAX. */
uint64_t slices_add(struct warp_timeline *timeline, const struct warp_path *path);
