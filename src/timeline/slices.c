/* Walks a warp's path, and opens and closes nested slices along it.
 *
 * A slice starts when one probe has ended and ends when another begins, so the probes show as gaps.
 */
#include "timeline/model.h"

#include "base/util.h"

enum {
    MAX_DEPTH = 64,
    /* A probe takes this long only if it had to wait for the host, and it is then drawn. */
    SLOW_PROBE_CYCLES = 1000,
};

/* When a warp was at a point. */
struct moment {
    uint64_t arrival; /* nanoseconds from the origin */
    uint64_t departure;
    uint64_t progress; /* the warp's cycles without the probes', or its instructions */
};

struct open_slice {
    struct slice slice;
    uint32_t loop;
    uint64_t first_progress;
    size_t index; /* in the timeline's slices, or SIZE_MAX until it reaches the chosen time */
};

struct walk {
    struct warp_timeline *timeline;
    const struct warp_path *path;
    uint64_t from; /* the chosen time */
    uint64_t until;
    uint64_t overflow;

    const struct point *point;
    struct moment now;
    struct open_slice stack[MAX_DEPTH + 1]; /* the last place is for an activity */
    size_t depth;
    uint32_t waiting_loop; /* that of the previous point */
    uint64_t regions;

    size_t next_change;
    struct open_slice values[TIMELINE_MAX_REGISTERS];
};

static struct open_slice *top(struct walk *walk)
{
    return &walk->stack[walk->depth - 1];
}

/* Keeps a place for the slice, so that it comes ahead of those inside it. */
static void list_slice(struct walk *walk, struct open_slice *open, uint64_t reached)
{
    struct warp_timeline *timeline = walk->timeline;
    if (open->index != SIZE_MAX || reached < walk->from || open->slice.start >= walk->until)
        return;
    open->index = timeline->slices.count;
    if (open->index == timeline->options.max_events)
        walk->overflow = max_u64(open->slice.start, walk->from);
    array_push(&timeline->slices, open->slice);
}

static void finish(struct walk *walk, struct open_slice *open, uint64_t end)
{
    if (end >= open->slice.start)
        list_slice(walk, open, end);
    if (open->index == SIZE_MAX || walk->timeline->slices.failed)
        return;
    struct slice *slice = &walk->timeline->slices.items[open->index];
    *slice = open->slice;
    slice->start = max_u64(slice->start, walk->from);
    slice->end = max_u64(slice->start, min_u64(end, walk->until));
    slice->length = walk->now.progress - open->first_progress;
}

static struct open_slice start_slice(const struct walk *walk, enum slice_kind kind, uint64_t start)
{
    return (struct open_slice){
        .slice = {kind, .path = walk->path, .point = walk->point, .start = start},
        .first_progress = walk->now.progress,
        .index = SIZE_MAX,
    };
}

static struct open_slice *push(struct walk *walk, enum slice_kind kind)
{
    walk->stack[walk->depth++] = start_slice(walk, kind, walk->now.departure);
    return top(walk);
}

static bool is_leaf(enum slice_kind kind)
{
    return kind == SLICE_ACTIVITY || kind == SLICE_INSTRUCTION;
}

/* Closes `count` slices from `level` up. Regions and loops need not nest, so any that lie above
   those are cut in two. */
static void close_slices(struct walk *walk, size_t level, size_t count)
{
    size_t depth = walk->depth;
    walk->depth = level;
    for (size_t i = level; i < depth; i++) {
        struct open_slice open = walk->stack[i];
        finish(walk, &open, walk->now.arrival);
        if (i < level + count || is_leaf(open.slice.kind))
            continue;
        open.slice.start = walk->now.departure;
        open.first_progress = walk->now.progress;
        open.index = SIZE_MAX;
        walk->stack[walk->depth++] = open;
    }
}

/* The level of the innermost such slice, or 0. */
static size_t find_open(const struct walk *walk, enum slice_kind kind, uint32_t loop)
{
    size_t level = walk->depth - 1;
    while (level > 0 && (walk->stack[level].slice.kind != kind || walk->stack[level].loop != loop))
        level--;
    return level;
}

static void leave_loops(struct walk *walk)
{
    for (size_t level = walk->depth; level-- > 0;) {
        const struct open_slice *open = &walk->stack[level];
        if (open->slice.kind == SLICE_LOOP &&
            code_map_has_left(&walk->timeline->map, open->loop, walk->point->opcode_id))
            close_slices(walk, level, 2);
    }
}

/* An iteration lies directly on its loop, with no region between. */
static void start_iteration(struct walk *walk, uint32_t loop)
{
    size_t level = find_open(walk, SLICE_LOOP, loop);
    if (level == 0 && walk->depth + 2 >= MAX_DEPTH)
        return;
    struct open_slice iteration = start_slice(walk, SLICE_ITERATION, walk->now.departure);
    if (level == 0) {
        level = walk->depth;
        push(walk, SLICE_LOOP)->loop = loop;
    } else {
        close_slices(walk, level + 1, 1);
    }

    iteration.slice.number = walk->stack[level].slice.number++;
    for (size_t i = walk->depth++; i > level + 1; i--)
        walk->stack[i] = walk->stack[i - 1];
    walk->stack[level + 1] = iteration;
}

/* A wait for an mbarrier goes on through its retries, and a run of MMAs through all of them. */
static bool continues_activity(struct walk *walk, enum sass_activity activity,
                               uint32_t waiting_loop)
{
    const struct slice *slice = &top(walk)->slice;
    if (slice->kind != SLICE_ACTIVITY || slice->activity != activity)
        return false;
    if (activity == ACTIVITY_MMA)
        return walk->point->opcode_id > walk->point[-1].opcode_id;
    return waiting_loop != 0 && (walk->waiting_loop == 0 || walk->waiting_loop == waiting_loop);
}

static void add_slow_probe(struct walk *walk)
{
    if (walk->point->time.probe_cycles < SLOW_PROBE_CYCLES ||
        walk->point == &walk->path->points.items[0])
        return;
    struct open_slice probe = start_slice(walk, SLICE_TRACER, walk->now.arrival);
    for (size_t i = 0; i < walk->depth && walk->stack[i].slice.start < walk->now.departure; i++)
        list_slice(walk, &walk->stack[i], walk->now.departure);
    finish(walk, &probe, walk->now.departure);
}

static void close_leaf(struct walk *walk)
{
    if (is_leaf(top(walk)->slice.kind))
        close_slices(walk, walk->depth - 1, 1);
}

/* Clock reads open and close regions in turn. Returns whether this one closed one. */
static bool close_region(struct walk *walk)
{
    size_t level = find_open(walk, SLICE_REGION, 0);
    if (level > 0)
        close_slices(walk, level, 1);
    return level > 0;
}

/* A read that is likely to end a region is timed only once it has run. */
static bool has_just_read_clock(const struct walk *walk, struct mapped_instruction at)
{
    const struct point *point = walk->point;
    return at.follows_clock && walk->timeline->has_clocks &&
           point != &walk->path->points.items[0] && point[-1].opcode_id + 1 != point->opcode_id;
}

static void visit(struct walk *walk)
{
    const struct code_map *map = &walk->timeline->map;
    const struct point *point = walk->point;
    struct mapped_instruction at = code_map_at(map, point->opcode_id);
    const struct loop *loop = at.loop ? code_map_loop(map, at.loop) : NULL;
    uint32_t waiting_loop = loop && loop->only_waits ? at.loop : 0;
    enum sass_activity activity = point->runs ? at.activity : ACTIVITY_NONE;
    if (waiting_loop)
        activity = ACTIVITY_MBARRIER;
    bool reads_clock = activity == ACTIVITY_CLOCK || has_just_read_clock(walk, at);
    bool starts_iteration = loop && !waiting_loop && loop->head == point->opcode_id;

    if (reads_clock || starts_iteration || !continues_activity(walk, activity, waiting_loop))
        close_leaf(walk);
    walk->waiting_loop = waiting_loop;
    leave_loops(walk);
    bool opens_region = reads_clock && !close_region(walk);
    if (starts_iteration)
        start_iteration(walk, at.loop);
    add_slow_probe(walk);
    if (opens_region)
        push(walk, SLICE_REGION)->slice.number = walk->regions++;

    bool is_drawn = activity != ACTIVITY_NONE && activity != ACTIVITY_CLOCK;
    if (!walk->timeline->has_clocks)
        push(walk, SLICE_INSTRUCTION)->slice.activity = at.activity;
    else if (is_drawn && !is_leaf(top(walk)->slice.kind))
        push(walk, SLICE_ACTIVITY)->slice.activity = activity;
}

static struct moment moment_in_order(uint64_t step)
{
    uint64_t time = step * NANOSECONDS_PER_MICROSECOND;
    return (struct moment){time, time, step};
}

/* Time always moves on along a path, whatever the fit says: Perfetto draws an empty slice as an
   arrow, which is larger than its neighbours. */
static struct moment moment_of(const struct walk *walk, const struct point *point)
{
    const struct warp_timeline *timeline = walk->timeline;
    if (!timeline->has_clocks)
        return moment_in_order(point->step);

    struct probe_span probe = clocks_place(&timeline->clocks, &point->time);
    uint64_t earliest = timeline->origin + (walk->point ? walk->now.departure + 1 : 0);
    uint64_t arrival = max_u64(probe.arrival, earliest);
    struct moment moment = {
        .arrival = arrival - timeline->origin,
        .departure = max_u64(probe.departure, arrival) - timeline->origin,
        .progress = walk->now.progress,
    };
    if (walk->point)
        moment.progress +=
            clocks_cycles_between(&timeline->clocks, &walk->point->time, &point->time);
    return moment;
}

/* Instructions between two points share the time between them evenly. */
static void change_values(struct walk *walk, uint32_t end_step, uint64_t end)
{
    const struct value_change *changes = walk->path->changes.items;
    size_t count = walk->path->changes.count;
    uint32_t first_step = walk->point->step;
    for (; walk->next_change < count && changes[walk->next_change].step < end_step;
         walk->next_change++) {
        const struct value_change *change = &changes[walk->next_change];
        uint64_t time = walk->now.departure;
        if (change->step > first_step)
            time += (end - time) * (change->step - first_step) / (end_step - first_step);

        struct open_slice *value = &walk->values[change->chosen];
        if (value->slice.change)
            finish(walk, value, time);
        *value = start_slice(walk, SLICE_VALUE, time);
        value->slice.change = change;
    }
}

static void advance(struct walk *walk, uint32_t step, struct moment next)
{
    change_values(walk, step, next.arrival);
    for (size_t i = 0; i < walk->depth; i++)
        list_slice(walk, &walk->stack[i], next.arrival);
    walk->now = next;
}

/* A warp whose last record is of a wait was still waiting when the trace ended. */
static void end_path(struct walk *walk)
{
    const struct warp_timeline *timeline = walk->timeline;
    struct moment end = walk->now;
    bool is_unfinished = top(walk)->slice.kind == SLICE_ACTIVITY;
    if (is_unfinished)
        end.departure = max_u64(end.departure, timeline->horizon - timeline->origin);
    end.arrival = end.departure;
    advance(walk, walk->path->steps,
            timeline->has_clocks ? end : moment_in_order(walk->path->steps));

    top(walk)->slice.is_unfinished = is_unfinished;
    close_slices(walk, 0, walk->depth);
    for (size_t i = 0; i < TIMELINE_MAX_REGISTERS; i++) {
        if (walk->values[i].slice.change)
            finish(walk, &walk->values[i], walk->now.arrival);
    }
}

static uint64_t nanoseconds_of(uint64_t microseconds)
{
    return min_u64(microseconds, UINT64_MAX / NANOSECONDS_PER_MICROSECOND) *
           NANOSECONDS_PER_MICROSECOND;
}

uint64_t slices_add(struct warp_timeline *timeline, const struct warp_path *path)
{
    struct walk walk = {
        .timeline = timeline,
        .path = path,
        .from = nanoseconds_of(timeline->options.microseconds.first),
        .until = nanoseconds_of(timeline->options.microseconds.last),
        .overflow = UINT64_MAX,
    };
    for (size_t i = 0; i < path->points.count && walk.overflow == UINT64_MAX; i++) {
        const struct point *point = &path->points.items[i];
        struct moment moment = moment_of(&walk, point);
        if (i > 0)
            advance(&walk, point->step, moment);
        walk.now = moment;
        walk.point = point;
        if (i == 0)
            push(&walk, SLICE_KERNEL);
        visit(&walk);
    }
    if (walk.point && walk.overflow == UINT64_MAX)
        end_path(&walk);
    return walk.overflow;
}
