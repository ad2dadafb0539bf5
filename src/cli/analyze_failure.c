/* `analyze deadlock` and `analyze fault`. */
#include "analysis/analysis.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "query/explain.h"

#include <string.h>

static int run(const struct arguments *args, struct error *err)
{
    struct trace_reader_options options = terminal_reader_options();
    struct buffer text = {0};
    struct buffer json = {0};
    bool wants_json = strcmp(argument_text(args, "format"), "json") == 0;
    bool ok =
        explain_trace(args->command->analysis, args->operands[0], &options, &text, &json, err) &&
        output_write(argument_text(args, "output"), wants_json ? &json : &text, err);
    buffer_free(&text);
    buffer_free(&json);
    return ok ? EXIT_OK : EXIT_ERROR;
}

static const struct flag flags[] = {
    TEXT_OR_JSON_FLAG,
    OUTPUT_FLAG("FILE"),
    {0},
};

const struct command deadlock_command = {
    .name = "deadlock",
    .summary = "Explain where a hung kernel's warps wait, and on what",
    .description = "Gives the explanation that deadlock_detection does. It reads the native trace "
                   "beside TRACE if there is one, and takes source lines from the saved cubin.",
    .examples =
        (const struct example[]){
            {"Explain a hang after the run", "cutracer analyze deadlock kernel.ndjson"},
            {0},
        },
    .flags = flags,
    ONE_INPUT("TRACE"),
    .run = run,
    .analysis = &deadlock_analysis,
};

const struct command fault_command = {
    .name = "fault",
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
    ONE_INPUT("TRACE"),
    .run = run,
    .analysis = &fault_analysis,
};
