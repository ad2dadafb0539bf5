/* What feeds each warpgroup MMA, and whether its operands are left alone until it is done.
 *
 * Order counts only within a warp. What ties two warps together is worked out at the end, from
 * offsets, which are alike in every block, and from how often each has come to a named barrier. */
#include "analysis/mma/pipeline.h"

static bool is_other_mma(const struct sass_insn *insn)
{
    static const bool others[OP_COUNT] = {
        [OP_HMMA] = true,    [OP_IMMA] = true,    [OP_DMMA] = true,    [OP_BMMA] = true,
        [OP_QMMA] = true,    [OP_OMMA] = true,    [OP_UTCHMMA] = true, [OP_UTCIMMA] = true,
        [OP_UTCQMMA] = true, [OP_UTCOMMA] = true,
    };
    return others[insn->op];
}

static bool mma_finish(void *state, const struct launch_end *end, struct report *report,
                       struct error *err)
{
    (void)end;
    struct pipeline *pipeline = state;
    struct findings *findings = &report->findings;
    findings_add_unmodelled(findings, kernel_find(pipeline->kernel, is_other_mma),
                            "Only wgmma is followed, not mma.sync or tcgen05.mma such as this.");
    mma_report_refills(pipeline, findings);
    mma_report_feeds(pipeline, findings);
    for (size_t i = 0; i < pipeline->warps.count; i++) {
        struct warp *warp = dictionary_item(&pipeline->warps, i);
        pipeline->failed |= warp->running.failed || warp->recent_writers.failed ||
                            warp->buffers.failed || warp->read_since.failed;
    }
    return !pipeline->failed || fail_memory(err);
}

const struct analysis mma_analysis = {
    .needs.extra_modes = BIT(MODE_MEM_ADDR) | BIT(MODE_TMA) | BIT(MODE_OPERANDS),
    .command =
        {
            .name = "mma",
            .summary = "Show what feeds each wgmma, and find buffers that are refilled too early",
            .description = "Needs a trace of `cutracer trace -a mma`.",
            .example_purpose = "Check a pipeline",
            .example = "cutracer analyze mma kernel.cutrace",
        },
    .report = REPORT_FINDINGS,
    .file_suffix = "_mma.json",
    .start = mma_start,
    .add = mma_add,
    .finish = mma_finish,
    .free = mma_free,
};
