/* `cutracer reduce` has two jobs: it sums up traces, and it minimises a delay file. */
#include "base/shell_words.h"
#include "cli/output.h"
#include "cli/output_guard.h"
#include "cli/reduction.h"
#include "cli/terminal.h"
#include "query/digest.h"

static int sum_up_traces(const struct arguments *args, struct error *err)
{
    size_t top;
    if (!argument_top(args, &top, err))
        return EXIT_USAGE;

    const char *path = argument_text(args, "output");
    struct trace_reader_options options = terminal_reader_options();
    struct trace_files files = {0};
    struct buffer json = {0};
    struct buffer text = {0};
    bool ok = trace_files_add(&files, args->operands, err) &&
              digest_traces(&files, &options, top, &json, err);
    if (argument_given(args, "json"))
        ok = ok && output_write_json(path, &json, err);
    else
        ok = ok && digest_append_text(&json, &text, err) && output_write(path, &text, err);

    trace_files_free(&files);
    buffer_free(&json);
    buffer_free(&text);
    return ok ? EXIT_OK : EXIT_ERROR;
}

static int minimise_delays(const struct arguments *args, struct error *err)
{
    struct reduction reduction;
    if (!reduction_init(&reduction, args, err))
        return EXIT_USAGE;
    const char *report_path = argument_text(args, "output");
    reduction.report_path = report_path ? report_path : USUAL_REPORT_PATH;
    reduction.config_path = argument_text(args, "config");
    reduction.command = argument_text(args, "test");
    reduction.checks =
        argument_given(args, "no-validate-schema") ? DELAY_FILE_USABLE : DELAY_FILE_COMPLETE;

    struct shell_words test;
    struct trials trials = {0};
    int status = EXIT_USAGE;
    if (!shell_split(reduction.command, &test, err))
        error_prefix(err, "--test");
    else if (guard_output(args, reduction.report_path, err) &&
             reduction_guard(&reduction, test.words, err))
        status = trials_open(&trials, args, test.words, err);
    if (status == EXIT_OK && !reduction_run(&reduction, &trials, err))
        status = EXIT_ERROR;
    trials_close(&trials);
    shell_words_free(&test);
    return status;
}

static int run(const struct arguments *args, struct error *err)
{
    bool has_config = argument_given(args, "config");
    bool has_test = argument_given(args, "test");
    if (args->operand_count > 0 && !has_config && !has_test)
        return sum_up_traces(args, err);
    if (args->operand_count == 0 && has_config && has_test)
        return minimise_delays(args, err);
    return fail_usage(err, "give either TRACE..., or both --config and --test");
}

static const struct flag flags[] = {
    {"top", .value = "N", .fallback = "10", .help = "Show N rows in each table; 0 for all"},
    {"json", .help = "Print the report as JSON"},
    {"output", 'o', .value = "FILE", .is_output = true,
     .help = "Write the report here, not to standard output or " USUAL_REPORT_PATH},
    {"config", 'c', .value = "FILE", .is_input = true, .help = "A delay file that triggers a race"},
    {"test", 't', .value = "COMMAND",
     .help = "A command that exits with 0 if the race shows, and 1 if not"},
    REDUCTION_FLAGS("linear"),
    {"no-validate-schema", .help = "Accept a delay file that lacks what a replay can do without"},
    TRIAL_FLAGS,
    {0},
};

static const struct example examples[] = {
    {"Sum up a run", "cutracer reduce traces/"},
    {"Find the delays that a race needs",
     "cutracer reduce -c delays.json -t './race_shows.sh' -s bisect"},
    {0},
};

const struct command reduce_command = {
    .name = "reduce",
    .summary = "Shrink traces to a short report, or a delay file to the points that a race needs",
    .description = "Lists the launches, the instruction mix, the hottest instructions and the "
                   "memory traffic of traces, or of folders of them.\n"
                   "With --config and --test it instead replays fewer and fewer delay points, and "
                   "names those that the race needs, with their source lines. The command is split "
                   "as a shell would, and run without one.",
    .examples = examples,
    .flags = flags,
    .operands = "[TRACE...]",
    .max_operands = ANY_NUMBER,
    .operands_are_inputs = true,
    .run = run,
};
