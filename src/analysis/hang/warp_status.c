#include "analysis/hang/deadlock.h"

#include <inttypes.h>
#include <json-c/json.h>

enum {
    /* A long loop in each of many warps would otherwise make a report of gigabytes. */
    LISTED_INSTRUCTIONS = 10000,
    NANOSECONDS = 1000000000,
};

struct status {
    struct story story;
    uint64_t now;
    struct warp_counts *counts;
    size_t instructions_left;
};

static void put_axes(struct story *story, struct json_object *parent, const char *key,
                     const uint32_t values[3])
{
    static const char *const axes[] = {"x", "y", "z"};
    struct json_object *object = story_object(story, parent, key);
    for (unsigned axis = 0; axis < 3; axis++)
        story_number(story, object, axes[axis], values[axis]);
}

static void write_statistics(struct story *story, const struct roll_call *roll)
{
    const struct {
        const char *label, *ranges, *count, *percent;
        const struct number_set *warps;
    } classes[] = {
        {"Finished", "finished", "finished_warps", "finished_warps_pct", &roll->exited},
        {"Active", "active", "active_warps", "active_warps_pct", &roll->live},
        {"Never executed", "never_executed", "never_executed_warps", "never_executed_warps_pct",
         &roll->unseen},
    };
    const struct trace_launch *launch = story->paths->launch;
    uint64_t total = launch_warp_count(launch);
    struct json_object *statistics = story_object(story, story->root, "warp_statistics");
    put_axes(story, statistics, "grid", launch->grid);
    put_axes(story, statistics, "block", launch->block);
    struct json_object *summary = story_object(story, statistics, "summary");
    struct json_object *ranges = story_object(story, statistics, "warp_id_ranges");
    story_number(story, summary, "total_warps", total);
    story_say(story, "==> WARP STATISTICS for kernel_launch_id=%" PRIu64 ":",
              story->paths->launch_id);
    story_say(story, "  Total: %" PRIu64 " warps", total);

    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        const struct number_set *warps = classes[i].warps;
        story_number(story, summary, classes[i].count, warps->count);
        story_percent(story, summary, classes[i].percent,
                      100.0 * (double)warps->count / (double)total);
        story_ranges(story, ranges, classes[i].ranges, warps);
        story_say(story, "  %s: %s", classes[i].label, number_set_phrase(warps, "warp").text);
    }
}

static void write_instruction(struct story *story, struct json_object *entry, uint32_t opcode_id)
{
    const struct sass_insn *insn = decoded_at(&story->paths->code, opcode_id);
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    uint32_t pc = story->paths->pcs[opcode_id];
    story_number(story, entry, "pc", pc);
    story_hex(story, entry, "offset_hex", pc);
    story_string(story, entry, "mnemonic", story_sass(story, opcode_id));
    story_flag(story, entry, "has_mem",
               insn->op != OP_UNKNOWN && sass_memory_operands(insn, memory) > 0);
    story_say(story, "    0x%04x  %s", pc, story_sass(story, opcode_id));
}

/* From its lowest address on. */
static void write_loop_body(struct status *status, struct json_object *entry,
                            const struct warp_path *path, size_t length)
{
    struct story *story = &status->story;
    size_t oldest = 0;
    for (size_t age = 0; age < length; age++) {
        if (warp_path_step(path, age)->opcode_id <= warp_path_step(path, oldest)->opcode_id)
            oldest = age;
    }
    struct json_object *body = story_object(story, entry, "loop_body");
    story_number(story, body, "instruction_count", length);
    struct json_object *instructions = story_array(story, body, "instructions");
    if (length > status->instructions_left)
        return;
    status->instructions_left -= length;
    for (size_t i = 0; i < length; i++) {
        struct json_object *instruction = story_object(story, instructions, NULL);
        story_number(story, instruction, "index", i);
        write_instruction(story, instruction,
                          warp_path_step(path, (oldest + length - i) % length)->opcode_id);
    }
}

static void write_warp(struct status *status, struct json_object *entry,
                       const struct warp_path *path)
{
    struct story *story = &status->story;
    struct loop loop = warp_path_loop(path);
    const char *class = loop.length ? "LOOPING" : path->blocked_lanes ? "BARRIER" : "PROGRESSING";
    status->counts->looping += loop.length > 0;
    status->counts->barrier += !loop.length && path->blocked_lanes;
    status->counts->progressing += !loop.length && !path->blocked_lanes;

    uint64_t inactive = (status->now - min_u64(path->last_heard, status->now)) / NANOSECONDS;
    uint32_t cta[3];
    launch_find_cta(story->paths->launch, path->warp, cta);
    story_number(story, entry, "warp_id", path->warp);
    put_axes(story, entry, "cta", cta);
    story_string(story, entry, "status", class);
    struct json_object *shape = story_object(story, entry, "loop");
    story_number(story, shape, "period", loop.length);
    story_number(story, shape, "repeat", loop.repeats);
    story_number(story, entry, "inactive_secs", inactive);
    story_say(story, "  Warp%u[%u,%u,%u]: %s(inactive=%" PRIu64 "s, period=%zu, repeat=%zu)",
              path->warp, cta[0], cta[1], cta[2], class, inactive, loop.length, loop.repeats);

    if (loop.length > 0) {
        write_loop_body(status, entry, path, loop.length);
    } else {
        story_number(story, entry, "last_seen_secs", inactive);
        write_instruction(story, story_object(story, entry, "last_instruction"),
                          warp_path_step(path, 0)->opcode_id);
    }
}

bool warp_status_write(struct deadlock *deadlock, uint64_t now, bool as_text, struct buffer *out,
                       struct warp_counts *counts, struct error *err)
{
    struct warp_paths *paths = &deadlock->paths;
    if (paths->failed)
        return fail_memory(err);
    struct buffer unwanted = {0};
    struct status status = {
        .story = {paths, .text = as_text ? out : &unwanted, .root = json_object_new_object()},
        .now = now,
        .counts = counts,
        .instructions_left = LISTED_INSTRUCTIONS,
    };
    struct story *story = &status.story;
    struct roll_call roll;
    story_call_roll(story, &roll);
    story_number(story, story->root, "kernel_launch_id", paths->launch_id);
    write_statistics(story, &roll);
    story_say(story,
              "==> WARP STATUS SUMMARY for kernel_launch_id=%" PRIu64 " (%" PRIu64
              " active warps):",
              paths->launch_id, roll.live.count);

    struct buffer warps = {0};
    struct json_object *active = story_array(story, story->root, "active_warps");
    warp_paths_list(&paths->live, &warps);
    for (size_t i = 0; i < warps.size / sizeof(uint32_t); i++)
        write_warp(&status, story_object(story, active, NULL),
                   id_map_get(&paths->live, ((const uint32_t *)warps.data)[i]));

    bool ok = story_end(story, false, as_text ? &unwanted : out, err);
    roll_call_free(&roll);
    buffer_free(&warps);
    buffer_free(&unwanted);
    return ok;
}
