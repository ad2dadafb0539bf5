/* The analyses of memory, transfers, MMAs and NaNs, whose commands differ only in their words. */
#include "cli/findings_command.h"

static int run_memory(const struct arguments *args, struct error *err)
{
    return findings_run(&memory_analysis, args, err);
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
    .run = run_memory,
    FINDINGS_ARGUMENTS,
};

static int run_tma(const struct arguments *args, struct error *err)
{
    return findings_run(&tma_analysis, args, err);
}

const struct command tma_command = {
    .name = "tma",
    .summary = "List TMA transfers, and compare their bytes with what barriers expect",
    .description = "Needs a trace of `cutracer trace -a tma`.",
    .examples =
        (const struct example[]){
            {"See why an mbarrier never completes", "cutracer analyze tma kernel.cutrace"},
            {0},
        },
    .run = run_tma,
    FINDINGS_ARGUMENTS,
};

static int run_mma(const struct arguments *args, struct error *err)
{
    return findings_run(&mma_analysis, args, err);
}

const struct command mma_command = {
    .name = "mma",
    .summary = "Show what feeds each wgmma, and find buffers that are refilled too early",
    .description = "Needs a trace of `cutracer trace -a mma`.",
    .examples =
        (const struct example[]){
            {"Check a pipeline", "cutracer analyze mma kernel.cutrace"},
            {0},
        },
    .run = run_mma,
    FINDINGS_ARGUMENTS,
};

static int run_first_nan(const struct arguments *args, struct error *err)
{
    return findings_run(&first_nan_analysis, args, err);
}

const struct command first_nan_command = {
    .name = "first-nan",
    .summary = "Find the instructions where NaNs and infinities are born",
    .description = "Needs a trace of `cutracer trace -a first_nan`.",
    .examples =
        (const struct example[]){
            {"See the operands that overflowed", "cutracer analyze first-nan kernel.cutrace"},
            {0},
        },
    .run = run_first_nan,
    FINDINGS_ARGUMENTS,
};
