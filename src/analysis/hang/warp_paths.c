#include "analysis/hang/warp_paths.h"

#include "base/util.h"
#include "sass/cfg.h"

#include <stdlib.h>

void warp_paths_init(struct warp_paths *paths, const struct trace_launch *launch, size_t step_limit,
                     struct ring accesses)
{
    *paths = (struct warp_paths){
        .launch = launch,
        .blank = {.steps = {.item_size = sizeof(struct path_step), .limit = step_limit},
                  .accesses = accesses},
        .ended_order.item_size = sizeof(uint32_t),
        .pcs = calloc(launch->kernel->instruction_count + 1, sizeof *paths->pcs),
        .launch_id = launch->launch_id,
        .step_type = launch->kernel->modes & BIT(MODE_REG) ? MODE_REG : MODE_OPCODE,
    };
    decoded_init(&paths->code, launch->kernel);
    paths->failed = !paths->pcs || paths->code.words.failed;
}

static void path_free(struct warp_path *path)
{
    if (!path)
        return;
    buffer_free(&path->steps.items);
    buffer_free(&path->accesses.items);
    free(path);
}

void warp_paths_free(struct warp_paths *paths)
{
    for (size_t i = 0; i < paths->live.capacity; i++)
        path_free(paths->live.slots[i].value);
    for (size_t i = 0; i < paths->ended.capacity; i++)
        path_free(paths->ended.slots[i].value);
    id_map_free(&paths->live);
    id_map_free(&paths->ended);
    buffer_free(&paths->ended_order.items);
    id_map_free(&paths->exits);
    id_map_free(&paths->sure_steps);
    decoded_free(&paths->code);
    free(paths->pcs);
}

static uint32_t lanes_of(const struct trace_launch *launch, uint32_t warp)
{
    uint32_t threads = launch->block[0] * launch->block[1] * launch->block[2];
    uint32_t rest = threads - warp % launch_warps_per_cta(launch) * WARP_LANES;
    return rest >= WARP_LANES ? UINT32_MAX : BIT(rest) - 1;
}

static struct warp_path *find_path(struct warp_paths *paths, uint32_t warp)
{
    struct warp_path *path = id_map_get(&paths->live, warp);
    if (path)
        return path;
    if (!(path = malloc(sizeof *path)) || !id_map_put(&paths->live, warp, path)) {
        free(path);
        paths->failed = true;
        return NULL;
    }
    *path = paths->blank;
    path->warp = warp;
    /* An EXIT with a second predicate need not take the lanes that its record shows. */
    if (id_map_remove(&paths->exits, warp)) {
        path->exited_lanes = lanes_of(paths->launch, warp);
        path_free(id_map_remove(&paths->ended, warp));
    }
    return path;
}

static void end_path(struct warp_paths *paths, struct warp_path *path, uint32_t opcode_id)
{
    struct ring *order = &paths->ended_order;
    id_map_remove(&paths->live, path->warp);
    paths->failed |= !id_map_put(&paths->exits, path->warp, (void *)((uintptr_t)opcode_id + 1));
    uint32_t *slot = order->limit > 0 ? ring_add(order) : NULL;
    if (slot && order->total > order->limit)
        path_free(id_map_remove(&paths->ended, *slot));
    if (slot)
        *slot = path->warp;
    if (!slot || !id_map_put(&paths->ended, path->warp, path))
        path_free(path);
}

static void add_step(struct warp_paths *paths, struct warp_path *path, const struct record *record)
{
    struct path_step *step = ring_add(&path->steps);
    uint64_t state = decoded_hash_state(&paths->code, record, 0);
    if (step)
        *step = (struct path_step){record->opcode_id, record->active_mask, (uint32_t)(state >> 32)};
    paths->failed |= !step;
    path->last_heard = record->timestamp;
    path->is_sparse = false;
    path->blocked_lanes &= ~record->active_mask;
    path->exited_lanes &= ~record->active_mask;
    if (decoded_at(&paths->code, record->opcode_id)->flow == FLOW_EXIT)
        path->exited_lanes |= record->active_mask;
}

struct warp_path *warp_paths_add(struct warp_paths *paths, const struct record *record)
{
    if (paths->failed || record->opcode_id >= paths->launch->kernel->instruction_count ||
        record->warp >= launch_warp_count(paths->launch))
        return NULL;
    paths->launch_id = record->launch_id;
    paths->pcs[record->opcode_id] = record->pc;
    if (record->type != paths->step_type)
        return id_map_get(&paths->live, record->warp);

    struct warp_path *path = find_path(paths, record->warp);
    if (path)
        add_step(paths, path, record);
    if (!path || path->exited_lanes != lanes_of(paths->launch, record->warp))
        return paths->failed ? NULL : path;
    end_path(paths, path, record->opcode_id);
    return NULL;
}

/* Back to where control may have come from elsewhere, or to the function's start. */
static uint32_t count_sure_steps(struct warp_paths *paths, const struct record *record)
{
    enum {
        MOST_STEPS = 8,
    };
    uint32_t id = record->opcode_id;
    uint32_t count = (uint32_t)min_u64(min_u64(record->pc / SASS_WORD_BYTES, id), MOST_STEPS);
    for (uint32_t i = 0; i < paths->launch->kernel->instruction_count; i++) {
        const struct sass_insn *insn = decoded_at(&paths->code, i);
        bool goes_on =
            insn->flow == FLOW_NEXT || (!sass_always_runs(insn) && insn->flow != FLOW_CALL);
        if (!goes_on && i < id)
            count = (uint32_t)min_u64(count, id - i - 1);
        if (insn->offset_kind == OFFSET_TARGET && sass_target(insn, i) <= id)
            count = (uint32_t)min_u64(count, id - sass_target(insn, i));
    }
    return count;
}

struct warp_path *warp_paths_add_sparse(struct warp_paths *paths, const struct record *record)
{
    struct warp_path *known = id_map_get(&paths->live, record->warp);
    if (known && !known->is_sparse)
        return record->opcode_id < paths->launch->kernel->instruction_count ? known : NULL;
    uint32_t exit;
    if (paths->failed || record->opcode_id >= paths->launch->kernel->instruction_count ||
        record->warp >= launch_warp_count(paths->launch) ||
        warp_paths_exit(paths, record->warp, &exit))
        return NULL;
    struct warp_path *path = find_path(paths, record->warp);
    if (!path)
        return NULL;
    path->is_sparse = true;
    uintptr_t stored = (uintptr_t)id_map_get(&paths->sure_steps, record->opcode_id);
    if (!stored)
        id_map_put(&paths->sure_steps, record->opcode_id,
                   (void *)(stored = count_sure_steps(paths, record) + 1UL));
    for (uint32_t back = (uint32_t)stored; back-- > 0;) {
        struct path_step *step = ring_add(&path->steps);
        paths->failed |= !step;
        if (step)
            *step = (struct path_step){record->opcode_id - back, .lanes = record->active_mask};
        paths->pcs[record->opcode_id - back] = record->pc - back * SASS_WORD_BYTES;
    }
    return paths->failed ? NULL : path;
}

bool warp_paths_exit(const struct warp_paths *paths, uint32_t warp, uint32_t *opcode_id)
{
    uintptr_t stored = (uintptr_t)id_map_get(&paths->exits, warp);
    *opcode_id = (uint32_t)(stored - 1);
    return stored != 0;
}

static int compare_numbers(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return compare_u64(a, b);
}

void warp_paths_list(const struct id_map *warps, struct warp_list *numbers)
{
    for (size_t i = 0; i < warps->capacity; i++) {
        uint32_t warp = (uint32_t)warps->slots[i].key;
        if (warps->slots[i].value)
            array_push(numbers, warp);
    }
    array_sort(numbers, compare_numbers);
}

/* Going back, a loop shows as a stretch that is followed by as many steps with nothing new. The
   longest such stretch takes in all the divergent paths that take turns. */
static struct loop find_loop(const struct warp_path *path, bool may_change)
{
    struct id_map seen = {0};
    struct loop loop = {0};
    size_t stretch = 1;
    for (size_t age = 0; age < ring_count(&path->steps); age++) {
        const struct path_step *step = warp_path_step(path, age);
        uint64_t key = (uint64_t)step->opcode_id << 32 | (may_change ? 0 : step->state);
        if (!id_map_get(&seen, key)) {
            id_map_put(&seen, key, &seen);
            stretch = age + 1;
        }
        if (age + 1 >= 2 * stretch)
            loop = (struct loop){stretch, (age + 1) / stretch, may_change};
    }
    id_map_free(&seen);
    return loop;
}

struct loop warp_path_loop(const struct warp_path *path)
{
    return find_loop(path, false);
}

struct loop warp_path_changing_loop(const struct warp_path *path)
{
    return find_loop(path, true);
}
