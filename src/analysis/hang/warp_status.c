#include "analysis/hang/deadlock.h"

#include <inttypes.h>
#include <json-c/json.h>

enum {
    /* A long loop in each of many warps would otherwise make a report of gigabytes. */
    LISTED_INSTRUCTIONS = 10000,
    NANOSECONDS = 1000000000,
};

struct status {
    struct explanation out;
    uint64_t now;
    struct warp_counts *counts;
    size_t instructions_left;
};

static void put_axes(struct explanation *out, struct json_object *parent, const char *key,
                     const uint32_t values[3])
{
    static const char *const axes[] = {"x", "y", "z"};
    struct json_object *object = explanation_object(out, parent, key);
    for (unsigned axis = 0; axis < 3; axis++)
        explanation_number(out, object, axes[axis], values[axis]);
}

static void write_statistics(struct explanation *out, const struct warp_states *states)
{
    const struct {
        const char *label, *ranges, *count, *percent;
        const struct number_set *warps;
    } classes[] = {
        {"Finished", "finished", "finished_warps", "finished_warps_pct", &states->exited},
        {"Active", "active", "active_warps", "active_warps_pct", &states->live},
        {"Never executed", "never_executed", "never_executed_warps", "never_executed_warps_pct",
         &states->unseen},
    };
    const struct trace_launch *launch = out->paths->launch;
    uint64_t total = launch_warp_count(launch);
    struct json_object *statistics = explanation_object(out, out->root, "warp_statistics");
    put_axes(out, statistics, "grid", launch->grid);
    put_axes(out, statistics, "block", launch->block);
    struct json_object *summary = explanation_object(out, statistics, "summary");
    struct json_object *ranges = explanation_object(out, statistics, "warp_id_ranges");
    explanation_number(out, summary, "total_warps", total);
    explanation_say(out, "==> WARP STATISTICS for kernel_launch_id=%" PRIu64 ":",
                    out->paths->launch_id);
    explanation_say(out, "  Total: %" PRIu64 " warps", total);

    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        const struct number_set *warps = classes[i].warps;
        explanation_number(out, summary, classes[i].count, warps->count);
        explanation_percent(out, summary, classes[i].percent,
                            100.0 * (double)warps->count / (double)total);
        explanation_ranges(out, ranges, classes[i].ranges, warps);
        explanation_say(out, "  %s: %s", classes[i].label, number_set_phrase(warps, "warp").text);
    }
}

static void write_instruction(struct explanation *out, struct json_object *entry,
                              uint32_t opcode_id)
{
    const struct sass_insn *insn = decoded_at(&out->paths->code, opcode_id);
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    uint32_t pc = out->paths->pcs[opcode_id];
    explanation_number(out, entry, "pc", pc);
    explanation_hex(out, entry, "offset_hex", pc);
    explanation_string(out, entry, "mnemonic", explanation_sass(out, opcode_id));
    explanation_flag(out, entry, "has_mem",
                     insn->op != OP_UNKNOWN && sass_memory_operands(insn, memory) > 0);
    explanation_say(out, "    0x%04x  %s", pc, explanation_sass(out, opcode_id));
}

/* From its lowest address on. */
static void write_loop_body(struct status *status, struct json_object *entry,
                            const struct warp_path *path, size_t length)
{
    struct explanation *out = &status->out;
    size_t oldest = 0;
    for (size_t age = 0; age < length; age++) {
        if (warp_path_step(path, age)->opcode_id <= warp_path_step(path, oldest)->opcode_id)
            oldest = age;
    }
    struct json_object *body = explanation_object(out, entry, "loop_body");
    explanation_number(out, body, "instruction_count", length);
    struct json_object *instructions = explanation_array(out, body, "instructions");
    if (length > status->instructions_left)
        return;
    status->instructions_left -= length;
    for (size_t i = 0; i < length; i++) {
        struct json_object *instruction = explanation_object(out, instructions, NULL);
        explanation_number(out, instruction, "index", i);
        write_instruction(out, instruction,
                          warp_path_step(path, (oldest + length - i) % length)->opcode_id);
    }
}

static void write_warp(struct status *status, struct json_object *entry,
                       const struct warp_path *path)
{
    struct explanation *out = &status->out;
    struct loop loop = warp_path_loop(path);
    const char *class = loop.length ? "LOOPING" : path->blocked_lanes ? "BARRIER" : "PROGRESSING";
    status->counts->looping += loop.length > 0;
    status->counts->barrier += !loop.length && path->blocked_lanes;
    status->counts->progressing += !loop.length && !path->blocked_lanes;

    uint64_t inactive = (status->now - min_u64(path->last_heard, status->now)) / NANOSECONDS;
    uint32_t cta[3];
    launch_find_cta(out->paths->launch, path->warp, cta);
    explanation_number(out, entry, "warp_id", path->warp);
    put_axes(out, entry, "cta", cta);
    explanation_string(out, entry, "status", class);
    struct json_object *shape = explanation_object(out, entry, "loop");
    explanation_number(out, shape, "period", loop.length);
    explanation_number(out, shape, "repeat", loop.repeats);
    explanation_number(out, entry, "inactive_secs", inactive);
    explanation_say(out, "  Warp%u[%u,%u,%u]: %s(inactive=%" PRIu64 "s, period=%zu, repeat=%zu)",
                    path->warp, cta[0], cta[1], cta[2], class, inactive, loop.length, loop.repeats);

    if (loop.length > 0) {
        write_loop_body(status, entry, path, loop.length);
    } else {
        explanation_number(out, entry, "last_seen_secs", inactive);
        write_instruction(out, explanation_object(out, entry, "last_instruction"),
                          warp_path_step(path, 0)->opcode_id);
    }
}

bool warp_status_write(struct deadlock *deadlock, uint64_t now, bool as_text, struct buffer *report,
                       struct warp_counts *counts, struct error *err)
{
    struct warp_paths *paths = &deadlock->paths;
    if (paths->failed)
        return fail_memory(err);
    struct buffer unwanted = {0};
    struct status status = {
        .out = {paths, .text = as_text ? report : &unwanted, .root = json_object_new_object()},
        .now = now,
        .counts = counts,
        .instructions_left = LISTED_INSTRUCTIONS,
    };
    struct explanation *out = &status.out;
    struct warp_states states;
    warp_states_sort(out, &states);
    explanation_number(out, out->root, "kernel_launch_id", paths->launch_id);
    write_statistics(out, &states);
    explanation_say(
        out, "==> WARP STATUS SUMMARY for kernel_launch_id=%" PRIu64 " (%" PRIu64 " active warps):",
        paths->launch_id, states.live.count);

    struct warp_list warps = {0};
    struct json_object *active = explanation_array(out, out->root, "active_warps");
    warp_paths_list(&paths->live, &warps);
    for (size_t i = 0; i < warps.count; i++)
        write_warp(&status, explanation_object(out, active, NULL),
                   id_map_get(&paths->live, warps.items[i]));

    bool ok = explanation_end(out, false, as_text ? &unwanted : report, err);
    warp_states_free(&states);
    array_free(&warps);
    buffer_free(&unwanted);
    return ok;
}
