/* `analyze deadlock` and `analyze fault`. */
#include "analysis/analysis.h"
#include "analysis/explain.h"
#include "cli/analyze_each.h"

/* Of a run's many launches, those that ended or never began need no explanation. */
static bool explain(struct analysis_turn *turn, struct error *err)
{
    if (turn->is_one_of_several && turn->has_ended)
        return true;
    struct buffer unwanted = {0};
    bool is_json = turn->layout == REPORT_JSON;
    bool ok = explain_trace(turn->args->command->analysis, turn->path, &turn->options,
                            is_json ? &unwanted : &turn->report,
                            is_json ? &turn->report : &unwanted, err);
    buffer_free(&unwanted);
    return ok && (turn->report.size > 0 || turn->is_one_of_several ||
                  fail(err, "%s: it has no records", turn->path));
}

static int run(const struct arguments *args, struct error *err)
{
    struct analysis_batch batch = {
        .analyze = explain,
        .layout = text_or_json(args),
        .prefers_native = true,
        .if_none = "Nothing to explain: each of these launches ended, or has no records",
    };
    return analyze_each(args, &batch, err);
}

static const struct flag flags[] = {
    TEXT_OR_JSON_FLAG,
    OUTPUT_FLAG("FILE"),
    {0},
};

const struct command deadlock_command = {
    .name = "deadlock",
    .alias = "deadlock_detection",
    .summary = "Explain where a hung kernel's warps wait, and on what",
    .description = "Gives the explanation that deadlock_detection does. It reads the native trace "
                   "beside TRACE if there is one, and takes source lines from the saved cubin.",
    .examples =
        (const struct example[]){
            {"Explain a hang after the run", "cutracer analyze deadlock kernel.ndjson"},
            {0},
        },
    .flags = flags,
    TRACE_INPUTS,
    .run = run,
    .analysis = &deadlock_analysis,
};

const struct command fault_command = {
    .name = "fault",
    .alias = "flight_recorder",
    .summary = "Find the bad access or trap that stopped a kernel",
    .description = "Gives the explanation that flight_recorder does, from a trace of "
                   "mem_addr_trace records and either opcode_only or reg_trace records. Only the "
                   "live analysis can ask which memory was allocated.",
    .examples =
        (const struct example[]){
            {"Explain a fault after the run", "cutracer analyze fault kernel.ndjson"},
            {0},
        },
    .flags = flags,
    TRACE_INPUTS,
    .run = run,
    .analysis = &fault_analysis,
};
