#include "timeline/model.h"

#include "base/util.h"
#include "trace/native_layout.h"

#include <inttypes.h>
#include <stdlib.h>

static bool has_chosen_ctas(void *context, const struct native_span *span)
{
    const struct warp_timeline *timeline = context;
    uint32_t warps = timeline->warps_per_cta;
    return warps == 0 || (span->last_warp / warps >= timeline->options.ctas.first &&
                          span->first_warp / warps <= timeline->options.ctas.last);
}

static bool read_launch(struct warp_timeline *timeline, const char *path, struct error *err)
{
    enum read_result result = trace_reader_next(timeline->reader, err);
    if (result != READ_ENTRY && result != READ_END)
        return false;
    timeline->launch = trace_reader_launch(timeline->reader);
    if (timeline->launch)
        timeline->warps_per_cta = launch_warps_per_cta(timeline->launch);
    if (!timeline->launch || timeline->warps_per_cta == 0)
        return fail(err, "%s: it does not start with a launch's metadata, which text traces lack",
                    path);

    uint32_t modes = timeline->launch->kernel->modes;
    timeline->has_clocks = modes & BIT(MODE_TIME);
    if (timeline->options.register_count > 0 && modes != 0 && !(modes & BIT(MODE_REG)))
        return fail(err, "%s: it holds no registers; trace with CUTRACER_INSTRUMENT=reg_trace",
                    path);
    return true;
}

static void find_source(struct warp_timeline *timeline, const char *path,
                        const struct trace_reader_options *reading)
{
    struct error err;
    if (!timeline->launch->kernel->cubin_path)
        return;
    timeline->code = kernel_code_open(timeline->launch->kernel, path, &err);
    if (!timeline->code)
        trace_warn(reading, "source lines are left out: %s", err.message);
}

static void align_clocks(struct warp_timeline *timeline)
{
    clocks_fit(&timeline->clocks);
    timeline->origin = UINT64_MAX;
    for (size_t i = 0; i < timeline->paths.count; i++) {
        const struct warp_path *path = dictionary_item(&timeline->paths, i);
        if (path->points.count == 0)
            continue;
        const struct point *last = array_last(&path->points);
        uint64_t start = clocks_place(&timeline->clocks, &path->points.items[0].time).departure;
        uint64_t end = clocks_place(&timeline->clocks, &last->time).departure;
        timeline->origin = min_u64(timeline->origin, start);
        timeline->horizon = max_u64(timeline->horizon, max_u64(start, end));
    }
}

/* Half of the time that the first warp's events fitted in, since its values come a little late. */
static uint64_t fitting_microseconds(const struct warp_timeline *timeline, uint64_t overflow)
{
    uint64_t start = timeline->slices.items[0].start;
    start = max_u64(start, timeline->options.microseconds.first * NANOSECONDS_PER_MICROSECOND);
    return max_u64((max_u64(overflow, start) - start) / 2 / NANOSECONDS_PER_MICROSECOND, 1);
}

/* Names the widest filter that leaves out what did not fit. */
static bool refuse_size(const struct warp_timeline *timeline, const struct warp_path *path,
                        uint64_t overflow, struct error *err)
{
    const struct timeline_options *options = &timeline->options;
    uint32_t per_cta = timeline->warps_per_cta;
    uint32_t first = timeline->slices.items[0].path->warp;
    struct buffer filter = {0};
    if (path->warp / per_cta > first / per_cta)
        buffer_printf(&filter, "--ctas %u-%u", first / per_cta, path->warp / per_cta - 1);
    else if (path->warp > first)
        buffer_printf(&filter, "--ctas %u --warps %u-%u", first / per_cta, first % per_cta,
                      path->warp % per_cta - 1);
    else
        buffer_printf(&filter, "--ctas %u --warps %u --time %" PRIu64 "-%" PRIu64, first / per_cta,
                      first % per_cta, options->microseconds.first,
                      options->microseconds.first + fitting_microseconds(timeline, overflow));
    error_set(err,
              "the timeline has more than %" PRIu64 " events: draw a part of it with %s, or raise "
              "--max-events",
              options->max_events, buffer_string(&filter));
    buffer_free(&filter);
    return false;
}

static int order_by_warp(const struct dictionary *paths, size_t left, size_t right)
{
    const struct warp_path *a = dictionary_item(paths, left);
    const struct warp_path *b = dictionary_item(paths, right);
    return compare_u64(a->warp, b->warp);
}

static bool lay_out(struct warp_timeline *timeline, struct error *err)
{
    if (timeline->has_clocks)
        align_clocks(timeline);
    size_t *order = dictionary_sort(&timeline->paths, order_by_warp);
    bool ok = order || fail_memory(err);
    for (size_t i = 0; ok && i < timeline->paths.count; i++) {
        const struct warp_path *path = dictionary_item(&timeline->paths, order[i]);
        size_t before = timeline->slices.count;
        uint64_t overflow = slices_add(timeline, path);
        timeline->drawn_warps += timeline->slices.count > before;
        if (timeline->slices.failed)
            ok = fail_memory(err);
        else if (overflow != UINT64_MAX)
            ok = refuse_size(timeline, path, overflow, err);
    }
    free(order);
    return ok;
}

static bool load(struct warp_timeline *timeline, const char *path,
                 struct trace_reader_options *reading, struct error *err)
{
    reading->one_launch = true;
    reading->wants_chunk = has_chosen_ctas;
    reading->context = timeline;
    timeline->reader = trace_reader_open(path, reading, err);
    if (!timeline->reader || !read_launch(timeline, path, err))
        return false;
    find_source(timeline, path, reading);
    if (!code_map_build(&timeline->map, timeline->launch->kernel, timeline->code, err) ||
        !paths_read(timeline, err))
        return false;
    if (!lay_out(timeline, err))
        return fail_at(err, "%s", path);
    if (timeline->slices.count == 0)
        return fail(err, "%s: there is no record of the chosen CTAs, warps and time", path);
    return true;
}

struct warp_timeline *warp_timeline_load(const char *path, const struct timeline_options *options,
                                         struct trace_reader_options reading, struct error *err)
{
    struct warp_timeline *timeline = calloc(1, sizeof *timeline);
    if (timeline)
        timeline->options = *options;
    if (timeline ? load(timeline, path, &reading, err) : fail_memory(err))
        return timeline;
    warp_timeline_free(timeline);
    return NULL;
}

void warp_timeline_free(struct warp_timeline *timeline)
{
    if (!timeline)
        return;
    array_free(&timeline->slices);
    clocks_free(&timeline->clocks);
    buffer_free(&timeline->value_texts);
    paths_free(timeline);
    code_map_free(&timeline->map);
    kernel_code_free(timeline->code);
    trace_reader_close(timeline->reader);
    free(timeline);
}

struct timeline_summary warp_timeline_summary(const struct warp_timeline *timeline)
{
    return (struct timeline_summary){timeline->slices.count, timeline->drawn_warps,
                                     timeline->has_clocks};
}
