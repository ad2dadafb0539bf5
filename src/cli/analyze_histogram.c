#include "cli/command.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "query/replay.h"

static int run(const struct arguments *args, struct error *err)
{
    const char *trace = args->operands[0];
    const char *path = argument_text(args, "output");
    struct trace_reader_options options = terminal_reader_options();
    struct buffer csv = {0};

    bool ok = replay_trace(&histogram_analysis, trace, &options, &csv, err);
    if (ok && csv.size == 0)
        ok = fail(err, "%s: no region: there is no opcode_only record of a clock read", trace);
    ok = ok && output_write(path, &csv, err);
    if (ok && output_is_file(path))
        terminal_note("%s %s", histogram_analysis.log_message, path);
    buffer_free(&csv);
    return ok ? EXIT_OK : EXIT_ERROR;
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
    ONE_INPUT("TRACE"),
    .run = run,
};
