#include "cli/command.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "query/digest.h"

static int run(const struct arguments *args, struct error *err)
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

static const struct flag flags[] = {
    {"top", .value = "N", .fallback = "10", .help = "Show N rows in each table; 0 for all"},
    {"json", .help = "Print the report as JSON"},
    {"output", 'o', .value = "FILE", .help = "Write here, not to standard output"},
    {0},
};

static const struct example examples[] = {
    {"Sum up a run", "cutracer reduce traces/"},
    {0},
};

const struct command reduce_command = {
    .name = "reduce",
    .summary = "Shrink traces to a short report",
    .description = "Lists the launches, the instruction mix, the hottest instructions and the "
                   "memory traffic of traces, or of folders of them.",
    .examples = examples,
    .flags = flags,
    .operands = "TRACE...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .operands_are_inputs = true,
    .run = run,
};
