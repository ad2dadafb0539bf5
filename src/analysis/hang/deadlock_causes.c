#include "analysis/hang/deadlock.h"

#include <inttypes.h>
#include <stdio.h>

static bool explain_op(struct explanation *out, const char *key, const char *lead,
                       struct sync_op op)
{
    if (!op.happened)
        return false;
    uint32_t exit;
    bool has_exited = warp_paths_exit(out->paths, op.warp, &exit);
    json_open_object(&out->json, key);
    json_put_unsigned(&out->json, "warp", op.warp);
    json_put_bool(&out->json, "has_exited", has_exited);
    if (op.time != 0)
        json_put_unsigned(&out->json, "gpu_time", op.time);
    if (op.has_amount)
        json_put_unsigned(&out->json, "value", op.amount);
    explanation_say(out, "%s by %s%s", lead, explanation_warp_phrase(out, op.warp).text,
                    has_exited ? ", which has exited" : "");
    explanation_place(out, op.opcode_id);
    json_close_object(&out->json);
    return true;
}

static void explain_warps(struct explanation *out, const char *key, const char *lead,
                          struct number_set *warps)
{
    explanation_ranges(out, key, warps);
    if (warps->count > 0)
        explanation_say(out, "%s: %s", lead, number_set_phrase(warps, "warp").text);
    array_free(&warps->ranges);
}

static struct sync_op last_arrival(const struct barrier *barrier, struct sync_op last)
{
    for (size_t i = 0; barrier && i < barrier->arrivers.count; i++) {
        if (barrier->arrivers.items[i].time >= last.time)
            last = barrier->arrivers.items[i];
    }
    return last;
}

/* A number for the CTA or the cluster in which the warp would meet that barrier. */
static uint32_t meeting_place(const struct trace_launch *launch, uint32_t warp, uint32_t barrier)
{
    uint32_t cta[3];
    launch_find_cta(launch, warp, cta);
    struct cluster_place place = launch_place_cta(launch, cta);
    return barrier == CLUSTER_BARRIER ? place.cluster : place.cta;
}

static void name_barrier(struct explanation *out, const struct warp_path *path)
{
    if (path->barrier == CLUSTER_BARRIER) {
        json_put_string(&out->json, "name", "cluster");
        explanation_say(out, "The cluster's barrier needs every thread that has not exited.");
        return;
    }
    json_put_unsigned(&out->json, "name", path->barrier);
    json_put_unsigned(&out->json, "threads", path->barrier_threads);
    if (path->barrier_threads > 0)
        explanation_say(out, "Barrier %u needs %u threads.", path->barrier, path->barrier_threads);
    else
        explanation_say(out, "Barrier %u%s needs every thread of the CTA that has not exited.",
                        path->barrier, path->barrier == 0 ? " (__syncthreads)" : "");
}

void explain_barrier(struct explanation *out, const struct sync_history *history,
                     const struct warp_path *path)
{
    const struct warp_paths *paths = out->paths;
    json_open_object(&out->json, "barrier");
    struct number_set waiting = {0}, elsewhere = {0}, exited = {0};
    struct warp_list warps = {0};
    struct sync_op last = {0};
    uint32_t place = meeting_place(paths->launch, path->warp, path->barrier);
    warp_paths_list(&paths->live, &warps);
    warp_paths_list(&paths->exits, &warps);
    for (size_t i = 0; i < warps.count; i++) {
        uint32_t warp = warps.items[i];
        if (meeting_place(paths->launch, warp, path->barrier) != place)
            continue;
        const struct warp_path *other = id_map_get(&paths->live, warp);
        bool waits = other && other->blocked_lanes && other->barrier == path->barrier;
        number_set_add(waits ? &waiting : other ? &elsewhere : &exited, warp, 1);
        if (waits && warp_path_loop(other).length > 0)
            number_set_add(&elsewhere, warp, 1);
        uint32_t cta = warp / launch_warps_per_cta(paths->launch);
        last = last_arrival(sync_history_find_barrier(history, cta, path->barrier), last);
    }
    array_free(&warps);

    name_barrier(out, path);
    explanation_hex(out, "lanes", path->blocked_lanes);
    explain_warps(out, "waiting", "Waiting there", &waiting);
    explain_warps(out, "elsewhere", "Not there", &elsewhere);
    explain_warps(out, "exited", "Exited", &exited);
    explain_op(out, "last_arrival", "Last arrival", last);
    json_close_object(&out->json);
}

/* A test waits while the current phase has the parity that it names. So if the arrivals would have
   taken the mbarrier to a phase of the other parity, it is bytes that hold it back. */
static void explain_phase(struct explanation *out, const struct barrier *barrier, uint64_t parity)
{
    uint64_t count = barrier->init.amount;
    uint64_t phase = barrier->arrivals / count;
    uint64_t arrived = barrier->arrivals % count;
    bool lacks_bytes = arrived == 0 && phase > 0 && phase % 2 != parity;
    if (lacks_bytes) {
        phase--;
        arrived = count;
    }
    json_put_string(&out->json, "lacks", lacks_bytes ? "bytes" : "arrivals");
    json_put_unsigned(&out->json, "phase", phase);
    json_put_unsigned(&out->json, "arrived", arrived);
    json_put_unsigned(&out->json, "needed", count);
    if (lacks_bytes)
        explanation_say(out, "Phase %" PRIu64 " has all its arrivals, so it waits for bytes.",
                        phase);
    else
        explanation_say(out, "Phase %" PRIu64 " has had %" PRIu64 " of %" PRIu64 " arrivals.",
                        phase, arrived, count);
    if (arrived == 0)
        explanation_say(out,
                        "If this wait was meant to pass before any arrival, its parity is wrong.");
}

static void explain_bytes(struct explanation *out, const struct sync_history *history,
                          const struct barrier *barrier)
{
    if (barrier->expected_bytes == barrier->completed_bytes)
        return;
    json_put_unsigned(&out->json, "expected_bytes", barrier->expected_bytes);
    if (history->has_uncounted_copies) {
        explanation_say(out,
                        "In all it has expected %" PRIu64
                        " bytes. How many came is not known, since "
                        "only copies of tiled tensor maps are counted.",
                        barrier->expected_bytes);
    } else {
        json_put_unsigned(&out->json, "copied_bytes", barrier->completed_bytes);
        explanation_say(out,
                        "In all it has expected %" PRIu64 " bytes, and copies bring %" PRIu64 ".",
                        barrier->expected_bytes, barrier->completed_bytes);
    }
    struct phrase lead;
    snprintf(lead.text, sizeof lead.text, "Last told to expect %u bytes",
             barrier->last_expectation.amount);
    explain_op(out, "last_expectation", lead.text, barrier->last_expectation);
    snprintf(lead.text, sizeof lead.text, "Last copy, of %u bytes,", barrier->last_copy.amount);
    explain_op(out, "last_copy", lead.text, barrier->last_copy);
}

static void explain_arrivers(struct explanation *out, const struct barrier *barrier, uint32_t cta)
{
    struct number_set came = {0}, never_came = {0};
    uint32_t size = launch_warps_per_cta(out->paths->launch);
    for (uint64_t warp = (uint64_t)cta * size; warp < (cta + UINT64_C(1)) * size; warp++) {
        bool has_come = false;
        for (size_t i = 0; barrier && i < barrier->arrivers.count; i++)
            has_come |= barrier->arrivers.items[i].warp == warp;
        number_set_add(has_come ? &came : &never_came, warp, 1);
    }
    explain_warps(out, "have_arrived", "Of this CTA, have arrived at some time", &came);
    explain_warps(out, "never_arrived", "Of this CTA, never arrived", &never_came);
    explain_op(out, "last_arrival", "Last arrival", last_arrival(barrier, (struct sync_op){0}));
}

static bool is_unknown_sync(const struct sass_insn *insn)
{
    return sass_describe_sync(insn).kind == SYNC_UNKNOWN;
}

static bool acts_on_mbarrier(const struct sass_insn *insn)
{
    return insn->op == OP_SYNCS || insn->op == OP_ARRIVES || insn->op == OP_UTMALDG;
}

/* Why the arrivals and bytes that were seen may not be all, or NULL. */
static const char *doubt_about_totals(const struct trace_kernel *kernel)
{
    if (kernel_find(kernel, is_unknown_sync) != NO_INSTRUCTION)
        return "the kernel acts on mbarriers in ways that are not modelled, such as tcgen05.commit";
    return kernel_leaves_out(kernel, acts_on_mbarrier) ? "the trace leaves out instructions" : NULL;
}

void explain_mbarrier(struct explanation *out, const struct sync_history *history,
                      const struct poll *poll)
{
    uint32_t name = mbarrier_name(poll->location.address);
    const struct barrier *barrier = sync_history_find_barrier(history, poll->location.cta, name);
    json_put_string(&out->json, "kind", "mbarrier");
    explanation_hex(out, "address", name - MBARRIER_BASE);
    json_put_unsigned(&out->json, "parity", poll->value);
    explanation_say(
        out, "It waits on the mbarrier at shared 0x%x, for a phase of parity %" PRIu64 " to end.",
        name - MBARRIER_BASE, poll->value);

    const char *doubt = doubt_about_totals(out->paths->launch->kernel);
    if (doubt) {
        json_put_string(&out->json, "lacks", "unknown");
        explanation_say(out, "What it lacks is not known: %s.", doubt);
        return;
    }
    out->depth++;
    if (!barrier || !barrier->init.happened) {
        json_put_string(&out->json, "lacks", "init");
        explanation_say(out, "No warp has initialised it.");
    } else if (barrier->count_changed || barrier->init.amount == 0) {
        explanation_say(out,
                        "Its phase is not known: it was initialised again, or a warp dropped out.");
    } else {
        explain_phase(out, barrier, poll->value);
    }
    if (barrier) {
        explain_bytes(out, history, barrier);
        explain_op(out, "init", "Initialised", barrier->init);
    }
    explain_arrivers(out, barrier, poll->location.cta);
    out->depth--;
}

void explain_polled_word(struct explanation *out, const struct sync_history *history,
                         const struct poll *poll, bool has_said_place)
{
    const char *kind = poll->location.is_shared ? "shared" : "global";
    struct sync_op writer =
        sync_history_find_writer(history, poll->location, (uint32_t)poll->value);
    json_put_string(&out->json, "kind", kind);
    explanation_hex(out, "address", poll->location.address);
    json_put_unsigned(&out->json, "value", poll->value);
    explanation_say(out, "It reads %s 0x%" PRIx64 ", which holds 0x%" PRIx64 ".", kind,
                    poll->location.address, poll->value);
    size_t text_size = out->text->size;
    explanation_brief_place(out, poll->opcode_id);
    if (has_said_place)
        out->text->size = text_size;

    out->depth++;
    if (!explain_op(out, "last_write", "Last written", writer))
        explanation_say(out, "No warp of this launch was seen to write it%s.",
                        history->has_forgotten_writes ? " lately" : "");
    out->depth--;
}

void explain_marked_wait(struct explanation *out, const struct marked_wait *wait, bool is_mbarrier)
{
    if (!wait->polls)
        return;
    const char *kind = is_mbarrier ? "mbarrier" : wait->is_shared ? "shared" : "global";
    uint64_t address = is_mbarrier ? mbarrier_name(wait->address) - MBARRIER_BASE : wait->address;
    json_put_bool(&out->json, "loop_changes", wait->may_give_up);
    json_open_array(&out->json, "polls");
    json_open_object(&out->json, NULL);
    json_put_string(&out->json, "kind", kind);
    explanation_hex(out, "address", address);
    json_close_object(&out->json);
    json_close_array(&out->json);
    explanation_say(out, "It %s 0x%" PRIx64 ". Who wrote there was not recorded.",
                    is_mbarrier       ? "waits on the mbarrier at shared"
                    : wait->is_shared ? "reads shared"
                                      : "reads global",
                    address);
}
