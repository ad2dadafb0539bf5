/* The `tma` analysis: what each transfer moves, and whether barriers expect as much. Order counts
   only within a warp, so nothing depends on the order in which warps' records arrive. */
#include "analysis/tma/traffic.h"

#include <stdlib.h>

static void *tma_start(const struct trace_launch *launch)
{
    struct traffic *traffic = malloc(sizeof *traffic);
    if (!traffic)
        return NULL;
    *traffic = (struct traffic){.launch = launch};
    decoded_init(&traffic->code, launch->kernel);
    tma_barriers_start(traffic);
    tma_tiles_start(traffic);
    return traffic;
}

static void tma_add(void *state, const struct record *record)
{
    struct traffic *traffic = state;
    if (record->type != MODE_TMA && record->type != MODE_OPERANDS)
        return;
    struct cluster_place place = launch_place_cta(traffic->launch, record->cta);
    tma_barriers_add(traffic, place, record);
    if (record->type == MODE_TMA)
        tma_tiles_add(traffic, place.cta, record);
}

static bool tma_finish(void *state, const struct launch_end *end, struct report *report,
                       struct error *err)
{
    struct traffic *traffic = state;
    if (traffic->failed)
        return fail_memory(err);
    tma_barriers_report(traffic, end->stop.kind == STOP_NONE, &report->findings);
    tma_tiles_report(traffic, &report->findings);
    return !traffic->failed || fail_memory(err);
}

static void tma_free(void *state)
{
    struct traffic *traffic = state;
    tma_barriers_free(traffic);
    tma_tiles_free(traffic);
    decoded_free(&traffic->code);
    free(traffic);
}

const struct analysis tma_analysis = {
    .needs.extra_modes = BIT(MODE_TMA) | BIT(MODE_OPERANDS),
    .command =
        {
            .name = "tma",
            .summary = "List TMA transfers, and compare their bytes with what barriers expect",
            .description = "Needs a trace of `cutracer trace -a tma`.",
            .example_purpose = "See why an mbarrier never completes",
            .example = "cutracer analyze tma kernel.cutrace",
        },
    .report = REPORT_FINDINGS,
    .file_suffix = "_tma.json",
    .start = tma_start,
    .add = tma_add,
    .finish = tma_finish,
    .free = tma_free,
};
