/* Sorts the records of the chosen warps into one path for each. */
#include "timeline/model.h"

#include <stdlib.h>

enum {
    MAX_HELD_MIB = 512,
};

static bool is_chosen(const struct warp_timeline *timeline, uint32_t warp)
{
    return range_has(timeline->options.ctas, warp / timeline->warps_per_cta) &&
           range_has(timeline->options.warps, warp % timeline->warps_per_cta);
}

static struct warp_path *path_of(struct warp_timeline *timeline, const struct record *record)
{
    size_t known = timeline->paths.count;
    struct warp_path *path = dictionary_add(&timeline->paths, KEY_OF(record->warp));
    if (path && timeline->paths.count > known) {
        path->warp = record->warp;
        memcpy(path->cta, record->cta, sizeof path->cta);
        timeline->held_bytes += sizeof *path;
    }
    return path;
}

/* A warp runs on for a few instructions past a barrier, and so does its waiting in the next probe.
 */
static void give_back_wait(struct warp_timeline *timeline, const struct warp_path *path,
                           struct point *point)
{
    struct record_time *time = &point->time;
    if (time->probe_cycles == 0)
        return;
    if (time->probe_cycles < timeline->shortest_probe)
        timeline->shortest_probe = time->probe_cycles;

    const struct point *last = path->points.count > 0 ? array_last(&path->points) : NULL;
    if (last && last->runs && last->opcode_id + 1 == point->opcode_id &&
        activity_is_wait(code_map_at(&timeline->map, last->opcode_id).activity)) {
        time->cycles += time->probe_cycles - timeline->shortest_probe;
        time->probe_cycles = timeline->shortest_probe;
    }
}

static void copy_timer(struct point *brief, const struct point *from)
{
    brief->time.nanoseconds = from->time.nanoseconds;
    brief->time.sm = from->time.sm;
}

/* Cycles convert to time best over a short distance, so a point after a long wait takes the timer
 * of the next point. */
static void copy_timer_back(struct warp_path *path, const struct point *next)
{
    struct point *points = path->points.items;
    size_t first = path->points.count;
    while (first > 0 && points[first - 1].is_brief)
        first--;
    for (size_t i = first; i < path->points.count; i++) {
        uint32_t cycles = points[i].time.cycles;
        if (next->time.cycles - cycles < cycles - points[first - 1].time.cycles)
            copy_timer(&points[i], next);
    }
}

static bool time_point(struct warp_timeline *timeline, struct warp_path *path, struct point *point,
                       const struct record_time *time)
{
    point->time = *time;
    point->runs = time->guard_mask != 0;
    point->is_brief = time->nanoseconds == 0 && path->points.count > 0;
    if (point->is_brief) {
        copy_timer(point, array_last(&path->points));
        return true;
    }
    give_back_wait(timeline, path, point);
    copy_timer_back(path, point);
    return clocks_add(&timeline->clocks, &point->time);
}

static bool add_point(struct warp_timeline *timeline, struct warp_path *path,
                      const struct record *record)
{
    struct point point = {record->opcode_id, record->pc, path->steps, .runs = true};
    if (timeline->has_clocks && !time_point(timeline, path, &point, &record->time))
        return false;
    size_t capacity = path->points.capacity;
    array_push(&path->points, point);
    timeline->held_bytes += (path->points.capacity - capacity) * sizeof point;
    return !path->points.failed;
}

/* One execution has a record for each mode. */
static bool starts_step(struct warp_path *path, const struct record *record)
{
    bool is_new = path->steps == 0 || record->opcode_id != path->last_opcode_id ||
                  path->last_types & BIT(record->type);
    path->last_types = BIT(record->type) | (is_new ? 0 : path->last_types);
    path->last_opcode_id = record->opcode_id;
    return is_new;
}

static bool add_record(struct warp_timeline *timeline, const struct record *record,
                       struct error *err)
{
    struct warp_path *path = path_of(timeline, record);
    if (!path)
        return fail_memory(err);
    bool is_step = record->type != MODE_TIME && starts_step(path, record);
    bool is_point = timeline->has_clocks ? record->type == MODE_TIME : is_step;
    if (is_point && !add_point(timeline, path, record))
        return fail_memory(err);
    path->steps += is_step;
    if (record->type == MODE_REG && !values_note(timeline, path, record, err))
        return false;

    if (timeline->held_bytes + timeline->value_texts.size > (size_t)MAX_HELD_MIB << 20)
        return fail(err,
                    "the chosen warps take more than %d MiB to draw: choose fewer, such as with "
                    "--ctas %u or --warps %u",
                    MAX_HELD_MIB, record->warp / timeline->warps_per_cta,
                    record->warp % timeline->warps_per_cta);
    return true;
}

bool paths_read(struct warp_timeline *timeline, struct error *err)
{
    timeline->paths.item_size = sizeof(struct warp_path);
    timeline->shortest_probe = UINT32_MAX;
    const struct record *record;
    enum read_result result;
    while ((result = trace_reader_next_record(timeline->reader, &record, err)) == READ_ENTRY) {
        if (is_chosen(timeline, record->warp) && !add_record(timeline, record, err))
            return false;
    }
    return result == READ_END;
}

void paths_free(struct warp_timeline *timeline)
{
    for (size_t i = 0; i < timeline->paths.count; i++) {
        struct warp_path *path = dictionary_item(&timeline->paths, i);
        array_free(&path->points);
        array_free(&path->changes);
        free(path->registers);
    }
    dictionary_free(&timeline->paths);
}
