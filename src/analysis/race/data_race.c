#include "analysis/race/data_race.h"

#include "analysis/race/conflicts.h"

#include <inttypes.h>
#include <stdlib.h>

static void *start(const struct trace_launch *launch)
{
    struct replay *replay = malloc(sizeof *replay);
    if (replay && replay_init(replay, launch))
        return replay;
    free(replay);
    return NULL;
}

static void add(void *state, const struct record *record)
{
    replay_add(state, record);
}

static void report_doubts(const struct replay *replay, struct findings *findings)
{
    findings_add_unmodelled(findings, replay->program.unknown_ordering,
                            "What this instruction orders, reads or writes is not modelled, so no "
                            "conflict is called a race.");
    if (replay->program.is_narrowed) {
        findings_add_narrowed(findings, "no conflict is called a race");
    } else if (replay->unsure_clusters) {
        struct finding *finding = findings_add(findings, "unknown", SEVERITY_NOTE,
                                               replay->first_unsure, replay->unsure_clusters);
        buffer_printf(
            &finding->message,
            "In %" PRIu64 " blocks or clusters, nothing in the trace ends a wait such as "
            "the one before this instruction.\nLater conflicts there are not called races.",
            replay->unsure_clusters);
    }
}

static void conclude(void *state, bool is_whole, struct findings *findings)
{
    struct replay *replay = state;
    replay_finish(replay);
    replay->flags.is_partial |= !is_whole || replay->unsure_clusters;
    conflicts_report(replay, findings);
    report_doubts(replay, findings);
    findings->failed |= replay->failed;
    buffer_printf(&findings->summary, "Checked %" PRIu64 " accesses.\n", replay->accesses);
    fact_number(&findings->facts, "accesses", replay->accesses);

    flags_free(&replay->flags);
    free(replay->program.operations);
    free(replay);
}

const struct analysis data_race_analysis = {
    .name = "data_race",
    .file_suffix = "_data_race.json",
    .modes = BIT(MODE_RACE) | BIT(MODE_TMA),
    .start = start,
    .add = add,
    .conclude = conclude,
};
