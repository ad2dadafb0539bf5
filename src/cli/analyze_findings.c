/* The analyses that print findings, whose commands differ only in their words. */
#include "analysis/examine.h"
#include "analysis/race/data_race.h"
#include "cli/analyze_each.h"

static const struct flag flags[] = {
    TEXT_OR_JSON_FLAG,
    {"error-exitcode", .value = "N", .fallback = "0",
     .help = "Exit with this status for an error, a warning, or anything that was not checked"},
    OUTPUT_FLAG("FILE"),
    {0},
};

static bool examine(struct analysis_turn *turn, struct error *err)
{
    struct examination examination = {
        .analysis = turn->args->command->analysis,
        .as_text = turn->layout == REPORT_TEXT,
    };
    bool ok = examine_trace(&examination, turn->path, &turn->options, err);
    turn->report = examination.report;
    turn->has_defects = examination.defects > 0;
    turn->is_unchecked = examination.is_partial;
    return ok;
}

static int run(const struct arguments *args, struct error *err)
{
    int64_t status = EXIT_OK;
    if (!argument_integer(args, "error-exitcode", 0, UINT8_MAX, &status, err))
        return EXIT_USAGE;
    struct analysis_batch batch = {
        .analyze = examine,
        .layout = text_or_json(args),
        .prefers_native = true,
        .is_gate = true,
        .failing_status = (int)status,
    };
    return analyze_each(args, &batch, err);
}

const struct command memory_command = {
    .name = "memory",
    .summary = "Find uncoalesced accesses, bank conflicts and local-memory traffic",
    .description = "Needs a trace of `cutracer trace -a memory`, or of `-i mem_addr_trace`.",
    .examples =
        (const struct example[]){
            {"Fail a build if an access is wasteful",
             "cutracer analyze memory kernel.cutrace --error-exitcode 3"},
            {0},
        },
    .flags = flags,
    TRACE_INPUTS,
    .run = run,
    .analysis = &memory_analysis,
};

const struct command tma_command = {
    .name = "tma",
    .summary = "List TMA transfers, and compare their bytes with what barriers expect",
    .description = "Needs a trace of `cutracer trace -a tma`.",
    .examples =
        (const struct example[]){
            {"See why an mbarrier never completes", "cutracer analyze tma kernel.cutrace"},
            {0},
        },
    .flags = flags,
    TRACE_INPUTS,
    .run = run,
    .analysis = &tma_analysis,
};

const struct command mma_command = {
    .name = "mma",
    .summary = "Show what feeds each wgmma, and find buffers that are refilled too early",
    .description = "Needs a trace of `cutracer trace -a mma`.",
    .examples =
        (const struct example[]){
            {"Check a pipeline", "cutracer analyze mma kernel.cutrace"},
            {0},
        },
    .flags = flags,
    TRACE_INPUTS,
    .run = run,
    .analysis = &mma_analysis,
};

const struct command first_nan_command = {
    .name = "first-nan",
    .summary = "Find the instructions where NaNs and infinities are born",
    .description = "Needs a trace of `cutracer trace -a first_nan`.",
    .examples =
        (const struct example[]){
            {"See the operands that overflowed", "cutracer analyze first-nan kernel.cutrace"},
            {0},
        },
    .flags = flags,
    TRACE_INPUTS,
    .run = run,
    .analysis = &first_nan_analysis,
};

const struct command data_race_command = {
    .name = "data-race",
    .summary = "Find accesses to shared or global memory that nothing orders",
    .description = "Needs a trace of `cutracer trace -a data_race`.",
    .examples =
        (const struct example[]){
            {"Fail a build if a kernel has a race, or was not checked",
             "cutracer analyze data-race traces/ --error-exitcode 3"},
            {0},
        },
    .flags = flags,
    TRACE_INPUTS,
    .run = run,
    .analysis = &data_race_analysis,
};
