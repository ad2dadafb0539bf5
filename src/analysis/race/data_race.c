/* The `data_race` analysis: accesses that no barrier, fence or flag orders. */
#include "analysis/access_cost.h"
#include "analysis/analysis.h"
#include "analysis/race/conflicts.h"
#include "analysis/race/shards.h"
#include "analysis/race/wording.h"

#include <inttypes.h>
#include <stdlib.h>

struct state {
    struct replay replay;
    struct shards shards;
};

static void *start(const struct trace_launch *launch)
{
    struct state *state = malloc(sizeof *state);
    if (!state || !replay_init(&state->replay, launch)) {
        free(state);
        return NULL;
    }
    state->shards = (struct shards){.whole = &state->replay};
    return state;
}

static void add(void *state, const struct record *record)
{
    shards_add(&((struct state *)state)->shards, record);
}

static bool has_unseen_accesses(const struct sass_insn *insn)
{
    return uses_texture_or_surface(insn) || insn->op == OP_LDGMC;
}

static void report_doubts(const struct replay *replay, struct findings *findings)
{
    findings_add_unmodelled(findings, kernel_find(replay->launch->kernel, has_unseen_accesses),
                            "Accesses to textures, surfaces and multimem, as here, are not "
                            "checked.");
    findings_add_unmodelled(findings, replay->first_unfollowed,
                            "The global memory that this transfer reads or writes is not checked.");
    findings_add_unmodelled(findings, replay->first_merged,
                            "The block has more mbarriers with transfers than are told apart, so "
                            "a wait on the wrong one may go unseen.");
    findings_add_unmodelled(findings, replay->program.unknown_ordering,
                            "What this instruction orders, reads or writes is not modelled, so no "
                            "conflict is called a race.");
    if (replay->partial_checks) {
        struct finding *finding = findings_add(findings, "unknown", SEVERITY_WARNING,
                                               replay->first_partial, replay->partial_checks);
        buffer_puts(&finding->message, "More threads used the same bytes than could be compared "
                                       "with this access, so a race with one may go unseen.");
    }
    if (replay->program.is_narrowed) {
        findings_add_narrowed(findings, "no conflict is called a race");
    } else if (replay->unsure_clusters) {
        struct finding *finding = findings_add(findings, "unknown", SEVERITY_WARNING,
                                               replay->first_unsure, replay->unsure_clusters);
        buffer_printf(
            &finding->message,
            "In %" PRIu64 " blocks or clusters, nothing in the trace ends a wait such as "
            "the one before this instruction.\nLater conflicts there are not called races.",
            replay->unsure_clusters);
        const uint32_t *shape = replay->cluster_shape;
        if (replay->has_cut_cluster)
            buffer_printf(&finding->message,
                          "\nThe trace has only a part of a cluster of %u x %u x %u blocks. Let "
                          "--ctas take whole ones.",
                          shape[0], shape[1], shape[2]);
    }
}

static bool finish(void *state, const struct launch_end *end, struct report *report,
                   struct error *err)
{
    shards_join(&((struct state *)state)->shards);
    struct replay *replay = &((struct state *)state)->replay;
    struct findings *findings = &report->findings;
    replay_finish(replay);
    replay->flags->is_partial |= end->stop.kind != STOP_NONE || replay->unsure_clusters;
    conflicts_finish(replay);
    conflicts_report(replay, findings);
    report_doubts(replay, findings);
    buffer_printf(&findings->summary, "Checked %" PRIu64 " accesses.\n", replay->accesses);
    json_put_unsigned(&findings->facts, "accesses", replay->accesses);
    return !replay->failed || fail_memory(err);
}

static void free_state(void *state)
{
    shards_join(&((struct state *)state)->shards);
    replay_free(&((struct state *)state)->replay);
    free(state);
}

const struct analysis data_race_analysis = {
    .needs.extra_modes = BIT(MODE_RACE) | BIT(MODE_TMA),
    .command =
        {
            .name = "data-race",
            .summary = "Find accesses to shared or global memory that nothing orders",
            .description = "Needs a trace of `cutracer trace -a data_race`.",
            .example_purpose = "Fail a build if a kernel has a race, or was not checked",
            .example = "cutracer analyze data-race traces/ --error-exitcode 3",
        },
    .report = REPORT_FINDINGS,
    .file_suffix = "_data_race.json",
    .start = start,
    .add = add,
    .finish = finish,
    .free = free_state,
};
