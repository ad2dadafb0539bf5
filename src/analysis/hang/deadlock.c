#include "analysis/hang/deadlock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Room for two passes of a loop that is as long as the kernel, or of inner loops. */
    STEPS_KEPT = 4096,
    STEPS_KEPT_FOR_EACH_INSTRUCTION = 2,
    GROUPS_IN_TEXT = 12,
    POLLS_IN_TEXT = 4,
};

enum group_kind {
    AT_BARRIER,
    AT_MBARRIER,
    POLLING,
    LOOPING,
    RUNNING,
    EXITED,
};

const struct wording group_states[] = {
    [AT_BARRIER] = {"barrier", "Blocked at a barrier"},
    [AT_MBARRIER] = {"mbarrier", "Waiting on an mbarrier"},
    [POLLING] = {"polling", "Polling memory"},
    [LOOPING] = {"looping", "In a loop that changes nothing"},
    [RUNNING] = {"running", "Last seen, in no unchanged loop"},
    [EXITED] = {"exited", "Exited"},
    {0},
};

struct group_key {
    uint32_t kind;
    uint32_t opcode_id;
};

struct group {
    struct group_key key;
    struct number_set warps;
    const struct marked_wait *mark; /* of its first warp, if that sends no records */
};

static void *start(const struct trace_launch *launch)
{
    struct deadlock *deadlock = calloc(1, sizeof *deadlock);
    size_t steps = STEPS_KEPT + STEPS_KEPT_FOR_EACH_INSTRUCTION * launch->kernel->instruction_count;
    if (deadlock)
        warp_paths_init(&deadlock->paths, launch, steps,
                        (struct ring){.item_size = sizeof(struct poll), .limit = POLLS_KEPT});
    return deadlock;
}

static void note_poll(struct deadlock *deadlock, struct warp_path *path,
                      const struct record *record)
{
    const struct sass_insn *insn = decoded_at(&deadlock->paths.code, record->opcode_id);
    struct sass_sync sync = sass_describe_sync(insn);
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    bool is_mbarrier = sync.kind == SYNC_MBARRIER_TEST;
    if (insn->op == OP_UNKNOWN || sass_memory_operands(insn, memory) != 1 ||
        memory->space == SPACE_LOCAL || (!is_mbarrier && sync.kind != SYNC_NONE))
        return;

    unsigned lane = (unsigned)__builtin_ctz(record->active_mask);
    const uint32_t *words = record->memory.values[lane];
    struct poll *poll = ring_add(&path->accesses);
    if (!poll)
        return;
    *poll = (struct poll){
        .step = path->steps.total,
        .location.address = record->memory.addresses[lane],
        .location.cta = record->warp / launch_warps_per_cta(deadlock->paths.launch),
        .location.is_shared = memory->space == SPACE_SHARED,
        .value = is_mbarrier ? sync_history_evaluate(&deadlock->history, sync.parity, lane)
                             : (uint64_t)(memory->size > 4 ? words[1] : 0) << 32 | words[0],
        .opcode_id = record->opcode_id,
        .is_mbarrier = is_mbarrier,
    };
}

static void add(void *state, const struct record *record)
{
    struct deadlock *deadlock = state;
    if (record->active_mask == 0 || launch_warp_count(deadlock->paths.launch) == 0)
        return;
    struct warp_path *path = warp_paths_add(&deadlock->paths, record);
    sync_history_add(&deadlock->history, &deadlock->paths, path, record);
    if (path && record->type == MODE_MEM_VALUE && record->memory.is_load)
        note_poll(deadlock, path, record);
}

/* An mbarrier is the likeliest thing for a loop to wait on, and then a word that a warp wrote. */
static int interest_of(const struct sync_history *history, const struct poll *poll)
{
    if (poll->is_mbarrier)
        return 2;
    return sync_history_find_writer(history, poll->location, (uint32_t)poll->value).happened;
}

static bool comes_before(const struct sync_history *history, const struct poll *a,
                         const struct poll *b)
{
    int difference = interest_of(history, a) - interest_of(history, b);
    if (difference != 0)
        return difference > 0;
    if (a->opcode_id != b->opcode_id)
        return a->opcode_id < b->opcode_id;
    return a->location.address < b->location.address;
}

/* The places that the loop reads, the likeliest first. */
static size_t list_polls(const struct sync_history *history, const struct warp_path *path,
                         struct loop loop, const struct poll *polls[POLLS_KEPT])
{
    size_t count = 0;
    for (size_t age = 0; age < ring_count(&path->accesses); age++) {
        const struct poll *poll = ring_at(&path->accesses, age);
        if (poll->step + loop.length <= path->steps.total)
            break;
        size_t at = count++;
        for (; at > 0 && comes_before(history, poll, polls[at - 1]); at--)
            polls[at] = polls[at - 1];
        polls[at] = poll;
    }

    size_t distinct = 0;
    for (size_t i = 0; i < count; i++) {
        size_t at = 0;
        while (at < distinct && polls[at]->location.address != polls[i]->location.address)
            at++;
        if (at == distinct)
            polls[distinct++] = polls[i];
    }
    return distinct;
}

/* Whether the loop has read more than once, and each of its loads always saw the same. */
static bool polls_in_vain(const struct warp_path *path, struct loop loop)
{
    bool has_repeat = false;
    for (size_t age = 0; age < ring_count(&path->accesses); age++) {
        const struct poll *poll = ring_at(&path->accesses, age);
        if (poll->step + loop.length * loop.repeats <= path->steps.total)
            break;
        for (size_t later = 0; later < age; later++) {
            const struct poll *again = ring_at(&path->accesses, later);
            if (again->opcode_id != poll->opcode_id)
                continue;
            if (again->location.address != poll->location.address || again->value != poll->value)
                return false;
            has_repeat = true;
        }
    }
    return has_repeat;
}

/* A wait that counts its tries or reads a clock is no unchanged loop, but it is still a wait. */
static struct loop find_wait(const struct warp_path *path)
{
    struct loop loop = warp_path_loop(path);
    if (loop.length > 0 || path->blocked_lanes)
        return loop;
    loop = warp_path_changing_loop(path);
    return polls_in_vain(path, loop) ? loop : (struct loop){0};
}

static struct group_key key_of_loop(const struct sync_history *history,
                                    const struct warp_path *path, struct loop loop)
{
    const struct poll *polls[POLLS_KEPT];
    if (list_polls(history, path, loop, polls) > 0)
        return (struct group_key){polls[0]->is_mbarrier ? AT_MBARRIER : POLLING,
                                  polls[0]->opcode_id};
    uint32_t first = UINT32_MAX;
    for (size_t age = 0; age < loop.length; age++)
        first = (uint32_t)min_u64(first, warp_path_step(path, age)->opcode_id);
    return (struct group_key){LOOPING, first};
}

static struct group *join_group(struct explanation *out, struct dictionary *groups,
                                struct group_key key, uint32_t warp)
{
    struct group *group = dictionary_add(groups, KEY_OF(key));
    out->failed |= !group;
    if (group) {
        group->key = key;
        number_set_add(&group->warps, warp, 1);
    }
    return group;
}

static void place_marked_warp(struct explanation *out, struct dictionary *groups,
                              const struct marked_wait *wait)
{
    struct sass_sync sync = sass_describe_sync(decoded_at(&out->paths->code, wait->opcode_id));
    struct group_key key = {wait->polls ? POLLING : LOOPING, wait->opcode_id};
    if (sync.kind != SYNC_NONE)
        key.kind = sync.kind == SYNC_MBARRIER_TEST ? AT_MBARRIER : AT_BARRIER;
    out->paths->pcs[wait->opcode_id] = wait->pc;
    struct group *group = join_group(out, groups, key, wait->warp);
    if (group && group->warps.count == 1)
        group->mark = wait;
}

/* Some lanes of a warp may be at a barrier while others loop, which puts it in two groups. */
static void place_warp(struct explanation *out, const struct sync_history *history,
                       struct dictionary *groups, uint32_t warp)
{
    const struct warp_path *path = id_map_get(&out->paths->live, warp);
    uint32_t exit;
    if (warp_paths_exit(out->paths, warp, &exit)) {
        join_group(out, groups, (struct group_key){EXITED, exit}, warp);
        return;
    }
    struct loop loop = find_wait(path);
    if (path->blocked_lanes)
        join_group(out, groups, (struct group_key){AT_BARRIER, path->blocked_at}, warp);
    if (loop.length > 0)
        join_group(out, groups, key_of_loop(history, path, loop), warp);
    else if (!path->blocked_lanes)
        join_group(out, groups, (struct group_key){RUNNING, warp_path_step(path, 0)->opcode_id},
                   warp);
}

static void explain_loop(struct explanation *out, const struct sync_history *history,
                         const struct warp_path *path)
{
    struct loop loop = find_wait(path);
    const struct poll *polls[POLLS_KEPT];
    size_t count = list_polls(history, path, loop, polls);
    json_put_unsigned(&out->json, "loop_length", loop.length);
    json_put_bool(&out->json, "loop_changes", loop.changes);
    if (loop.changes)
        explanation_say(out,
                        "Its loop changes something, such as a count or a time, but not what it "
                        "reads.");

    json_open_array(&out->json, "polls");
    for (size_t i = 0; i < count; i++) {
        size_t text_size = out->text->size;
        json_open_object(&out->json, NULL);
        if (polls[i]->is_mbarrier)
            explain_mbarrier(out, history, polls[i]);
        else
            explain_polled_word(out, history, polls[i], i == 0);
        json_close_object(&out->json);
        if (i >= POLLS_IN_TEXT)
            out->text->size = text_size;
    }
    json_close_array(&out->json);
    if (count > POLLS_IN_TEXT)
        explanation_say(out, "The JSON has %zu more places that it reads.", count - POLLS_IN_TEXT);
}

static void explain_group(struct explanation *out, const struct sync_history *history,
                          const struct group *group)
{
    json_put_string(&out->json, "state", group_states[group->key.kind].name);
    json_put_unsigned(&out->json, "warp_count", group->warps.count);
    explanation_ranges(out, "warps", &group->warps);
    explanation_say(out, "%s: %s", group_states[group->key.kind].words,
                    number_set_phrase(&group->warps, "warp").text);
    explanation_place(out, group->key.opcode_id);
    if (group->key.kind >= RUNNING)
        return;

    uint32_t first = (uint32_t)number_set_first(&group->warps);
    const struct warp_path *path = id_map_get(&out->paths->live, first);
    out->depth++;
    if (group->warps.count > 1)
        explanation_say(out, "As seen by %s:", explanation_warp_phrase(out, first).text);
    if (group->mark)
        explain_marked_wait(out, group->mark, group->key.kind == AT_MBARRIER);
    else if (path && group->key.kind == AT_BARRIER)
        explain_barrier(out, history, path);
    else if (path)
        explain_loop(out, history, path);
    out->depth--;
}

static int by_kind_and_place(const struct dictionary *groups, size_t left, size_t right)
{
    struct group_key a = ((const struct group *)dictionary_item(groups, left))->key;
    struct group_key b = ((const struct group *)dictionary_item(groups, right))->key;
    return a.kind != b.kind ? compare_u64(a.kind, b.kind) : compare_u64(a.opcode_id, b.opcode_id);
}

/* In the order of the warps. Records say more than a mark. */
static void place_warps(struct explanation *out, const struct sync_history *history,
                        const struct marked_waits *marks, struct dictionary *groups)
{
    struct warp_list warps = {0};
    warp_paths_list(&out->paths->live, &warps);
    warp_paths_list(&out->paths->exits, &warps);
    size_t next_mark = 0;
    for (size_t i = 0; i <= warps.count; i++) {
        uint64_t warp = i < warps.count ? warps.items[i] : UINT64_MAX;
        for (; next_mark < marks->count && marks->items[next_mark].warp <= warp; next_mark++) {
            if (marks->items[next_mark].warp < warp)
                place_marked_warp(out, groups, &marks->items[next_mark]);
        }
        if (i < warps.count)
            place_warp(out, history, groups, warps.items[i]);
    }
    out->failed |= warps.failed;
    array_free(&warps);
}

static void explain_groups(struct explanation *out, const struct sync_history *history,
                           const struct marked_waits *marks)
{
    struct dictionary groups = {.item_size = sizeof(struct group)};
    place_warps(out, history, marks, &groups);

    size_t *order = dictionary_sort(&groups, by_kind_and_place);
    json_open_array(&out->json, "groups");
    for (size_t i = 0; order && i < groups.count; i++) {
        size_t text_size = out->text->size;
        json_open_object(&out->json, NULL);
        explain_group(out, history, dictionary_item(&groups, order[i]));
        json_close_object(&out->json);
        if (i >= GROUPS_IN_TEXT)
            out->text->size = text_size;
    }
    json_close_array(&out->json);
    if (groups.count > GROUPS_IN_TEXT)
        explanation_say(out, "The JSON has %zu more groups.", groups.count - GROUPS_IN_TEXT);
    out->failed |= !order;

    for (size_t i = 0; i < groups.count; i++) {
        struct group *group = dictionary_item(&groups, i);
        array_free(&group->warps.ranges);
    }
    dictionary_free(&groups);
    free(order);
}

static void explain_census(struct explanation *out)
{
    struct warp_states states;
    warp_states_sort(out, &states);
    json_open_object(&out->json, "warps");
    json_put_unsigned(&out->json, "total", launch_warp_count(out->paths->launch));
    explanation_ranges(out, "unfinished", &states.live);
    explanation_ranges(out, "exited", &states.exited);
    explanation_ranges(out, "never_started", &states.unseen);
    json_close_object(&out->json);
    if (states.unseen.count > 0)
        explanation_say(out, "Never started: %s", number_set_phrase(&states.unseen, "warp").text);
    warp_states_free(&states);
}

static void explain_excerpt(struct explanation *out, const struct excerpt *excerpt)
{
    json_open_object(&out->json, NULL);
    json_put_string(&out->json, "file", excerpt->file);
    json_put_unsigned(&out->json, "whole_bytes", excerpt->whole_bytes);
    json_put_unsigned(&out->json, "last_steps", excerpt->last_steps);
    json_put_bool(&out->json, "has_every_warp", excerpt->has_every_warp);
    json_close_object(&out->json);
    explanation_say(out,
                    "%s took %" PRIu64 " MiB, and was cut to the last %" PRIu64 " step%s of %s. "
                    "CUTRACER_HANG_LIMIT_MB=0 keeps it whole.",
                    excerpt->file, divide_up(excerpt->whole_bytes, 1 << 20), excerpt->last_steps,
                    plural_s(excerpt->last_steps),
                    excerpt->has_every_warp ? "each unfinished warp"
                                            : "the first unfinished warps");
}

static void explain_omissions(struct explanation *out, const struct launch_end *end)
{
    if (end->folded_records > 0) {
        json_put_unsigned(&out->json, "folded_records", end->folded_records);
        explanation_say(out,
                        "%" PRIu64 " records that repeat these or earlier loops were folded away.",
                        end->folded_records);
    }
    size_t listed = 0;
    for (size_t i = 0; i < end->excerpt_count; i++) {
        if (!end->excerpts[i].file)
            continue;
        if (listed++ == 0)
            json_open_array(&out->json, "excerpts");
        explain_excerpt(out, &end->excerpts[i]);
    }
    if (listed > 0)
        json_close_array(&out->json);
}

static bool finish(void *state, const struct launch_end *end, struct report *report,
                   struct error *err)
{
    struct deadlock *deadlock = state;
    if (deadlock->paths.failed)
        return fail_memory(err);
    if (end->stop.kind == STOP_EXCERPT)
        return fail(err, "in this trace " REASON_EXCERPT ", which cannot explain the hang; the "
                         "_hang.json beside it was made from all the records");
    struct explanation out;
    explanation_begin(&out, &deadlock->paths, end, &report->text);
    explain_groups(&out, &deadlock->history, &end->waits);
    /* A warp without a mark may be running, have exited, or not have started. */
    if (end->waits.count == 0)
        explain_census(&out);
    explain_omissions(&out, end);
    return explanation_end(&out, true, &report->body, err);
}

static void free_state(void *state)
{
    struct deadlock *deadlock = state;
    warp_paths_free(&deadlock->paths);
    sync_history_free(&deadlock->history);
    free(deadlock);
}

const struct analysis deadlock_analysis = {
    .needs =
        {
            .modes = BIT(MODE_REG),
            .extra_modes = BIT(MODE_MEM_VALUE) | BIT(MODE_TMA) | BIT(MODE_TIME),
            .time_points = BIT(TIME_AT_WAITS) | BIT(TIME_AT_WRITES),
            /* These are for the watchdog. */
            .host_events = HOST_STREAM_EVENTS | HOST_TRANSFER_EVENTS | HOST_SHARING_EVENTS,
            .folds_loops = true,
        },
    .command =
        {
            .name = "deadlock",
            .alias = "deadlock_detection",
            .summary = "Explain where a hung kernel's warps wait, and on what",
            .description =
                "Gives the explanation that deadlock_detection does. It reads the native trace "
                "beside TRACE if there is one, and takes source lines from the saved cubin.",
            .example_purpose = "Explain a hang after the run",
            .example = "cutracer analyze deadlock kernel.ndjson",
        },
    .report = REPORT_EXPLANATION,
    .file_suffix = "_hang.json",
    .explains_only_hangs = true,
    .start = start,
    .add = add,
    .finish = finish,
    .free = free_state,
};
