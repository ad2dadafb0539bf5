#include "analysis/hang/deadlock.h"

#include <inttypes.h>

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

static void put_axes(struct explanation *out, const char *key, const uint32_t values[3])
{
    static const char *const axes[] = {"x", "y", "z"};
    json_open_object(&out->json, key);
    for (unsigned axis = 0; axis < 3; axis++)
        json_put_unsigned(&out->json, axes[axis], values[axis]);
    json_close_object(&out->json);
}

/* Written by hand, since the program's locale may have a decimal comma. */
static void put_percent(struct explanation *out, const char *key, double value)
{
    unsigned tenths = (unsigned)(value * 10 + 0.5);
    json_put_unsigned(&out->json, key, tenths / 10);
    buffer_printf(&out->json, ".%u", tenths % 10);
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
    json_open_object(&out->json, "warp_statistics");
    put_axes(out, "grid", launch->grid);
    put_axes(out, "block", launch->block);
    explanation_say(out, "==> WARP STATISTICS for kernel_launch_id=%" PRIu64 ":",
                    out->paths->launch_id);
    explanation_say(out, "  Total: %" PRIu64 " warps", total);

    json_open_object(&out->json, "summary");
    json_put_unsigned(&out->json, "total_warps", total);
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        const struct number_set *warps = classes[i].warps;
        json_put_unsigned(&out->json, classes[i].count, warps->count);
        put_percent(out, classes[i].percent, 100.0 * (double)warps->count / (double)total);
        explanation_say(out, "  %s: %s", classes[i].label, number_set_phrase(warps, "warp").text);
    }
    json_close_object(&out->json);
    json_open_object(&out->json, "warp_id_ranges");
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        explanation_ranges(out, classes[i].ranges, classes[i].warps);
    json_close_object(&out->json);
    json_close_object(&out->json);
}

static void write_instruction(struct explanation *out, uint32_t opcode_id)
{
    const struct sass_insn *insn = decoded_at(&out->paths->code, opcode_id);
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    uint32_t pc = out->paths->pcs[opcode_id];
    json_put_unsigned(&out->json, "pc", pc);
    explanation_hex(out, "offset_hex", pc);
    json_put_string(&out->json, "mnemonic", explanation_sass(out, opcode_id));
    json_put_bool(&out->json, "has_mem",
                  insn->op != OP_UNKNOWN && sass_memory_operands(insn, memory) > 0);
    explanation_say(out, "    0x%04x  %s", pc, explanation_sass(out, opcode_id));
}

/* From its lowest address on. */
static void write_loop_body(struct status *status, const struct warp_path *path, size_t length)
{
    struct explanation *out = &status->out;
    size_t oldest = 0;
    for (size_t age = 0; age < length; age++) {
        if (warp_path_step(path, age)->opcode_id <= warp_path_step(path, oldest)->opcode_id)
            oldest = age;
    }
    json_open_object(&out->json, "loop_body");
    json_put_unsigned(&out->json, "instruction_count", length);
    json_open_array(&out->json, "instructions");
    size_t listed = length <= status->instructions_left ? length : 0;
    status->instructions_left -= listed;
    for (size_t i = 0; i < listed; i++) {
        json_open_object(&out->json, NULL);
        json_put_unsigned(&out->json, "index", i);
        write_instruction(out, warp_path_step(path, (oldest + length - i) % length)->opcode_id);
        json_close_object(&out->json);
    }
    json_close_array(&out->json);
    json_close_object(&out->json);
}

static void write_warp(struct status *status, const struct warp_path *path)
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
    json_open_object(&out->json, NULL);
    json_put_unsigned(&out->json, "warp_id", path->warp);
    put_axes(out, "cta", cta);
    json_put_string(&out->json, "status", class);
    json_open_object(&out->json, "loop");
    json_put_unsigned(&out->json, "period", loop.length);
    json_put_unsigned(&out->json, "repeat", loop.repeats);
    json_close_object(&out->json);
    json_put_unsigned(&out->json, "inactive_secs", inactive);
    explanation_say(out, "  Warp%u[%u,%u,%u]: %s(inactive=%" PRIu64 "s, period=%zu, repeat=%zu)",
                    path->warp, cta[0], cta[1], cta[2], class, inactive, loop.length, loop.repeats);

    if (loop.length > 0) {
        write_loop_body(status, path, loop.length);
    } else {
        json_put_unsigned(&out->json, "last_seen_secs", inactive);
        json_open_object(&out->json, "last_instruction");
        write_instruction(out, warp_path_step(path, 0)->opcode_id);
        json_close_object(&out->json);
    }
    json_close_object(&out->json);
}

bool warp_status_write(struct deadlock *deadlock, uint64_t now, bool as_text, struct buffer *report,
                       struct warp_counts *counts, struct error *err)
{
    struct warp_paths *paths = &deadlock->paths;
    if (paths->failed)
        return fail_memory(err);
    struct buffer unwanted = {0};
    struct status status = {
        .out = {paths, .text = as_text ? report : &unwanted},
        .now = now,
        .counts = counts,
        .instructions_left = LISTED_INSTRUCTIONS,
    };
    struct explanation *out = &status.out;
    struct warp_states states;
    warp_states_sort(out, &states);
    json_open_object(&out->json, NULL);
    json_put_unsigned(&out->json, "kernel_launch_id", paths->launch_id);
    write_statistics(out, &states);
    explanation_say(
        out, "==> WARP STATUS SUMMARY for kernel_launch_id=%" PRIu64 " (%" PRIu64 " active warps):",
        paths->launch_id, states.live.count);

    struct warp_list warps = {0};
    json_open_array(&out->json, "active_warps");
    warp_paths_list(&paths->live, &warps);
    for (size_t i = 0; i < warps.count; i++)
        write_warp(&status, id_map_get(&paths->live, warps.items[i]));
    json_close_array(&out->json);

    bool ok = explanation_end(out, false, as_text ? &unwanted : report, err);
    warp_states_free(&states);
    array_free(&warps);
    buffer_free(&unwanted);
    return ok;
}
