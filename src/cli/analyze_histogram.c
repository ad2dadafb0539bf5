#include "analysis/replay.h"
#include "cli/analyze_each.h"

#define NO_REGION "no region: there is no opcode_only record of a clock read"

static bool count(struct analysis_turn *turn, struct error *err)
{
    return replay_trace(&histogram_analysis, turn->path, &turn->options, &turn->report, err) &&
           (turn->report.size > 0 || turn->is_one_of_several ||
            fail(err, "%s: " NO_REGION, turn->path));
}

static int run(const struct arguments *args, struct error *err)
{
    struct analysis_batch batch = {
        .analyze = count,
        .layout = REPORT_CSV,
        .if_none = NO_REGION,
        .needs_one = true,
        .written_note = histogram_analysis.log_message,
    };
    return analyze_each(args, &batch, err);
}

static const struct flag flags[] = {
    OUTPUT_FLAG("CSV"),
    {0},
};

static const struct example examples[] = {
    {"Make the histogram after the run",
     "cutracer analyze proton-instr-histogram kernel.cutrace -o kernel_hist.csv"},
    {0},
};

const struct command histogram_command = {
    .name = "proton-instr-histogram",
    .summary = "Count each warp's instructions between clock reads",
    .description =
        "Gives the CSV that the live analysis does, from a trace of opcode_only records.",
    .examples = examples,
    .flags = flags,
    TRACE_INPUTS,
    .run = run,
};
