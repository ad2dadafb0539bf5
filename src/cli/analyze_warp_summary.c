#include "cli/command.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "query/warp_summary.h"

static bool write_summary(const struct arguments *args, const struct warp_summary *summary,
                          struct error *err)
{
    const char *path = argument_text(args, "output");
    bool is_json = strcmp(argument_text(args, "format"), "json") == 0;
    struct buffer text = {0};
    if (is_json)
        warp_summary_append_json(summary, &text);
    else
        warp_summary_append_text(summary, &text);
    bool ok = is_json ? output_write_json(path, &text, err) : output_write(path, &text, err);
    if (ok && output_is_file(path))
        terminal_note("Output written to %s", path);
    buffer_free(&text);
    return ok;
}

static int run(const struct arguments *args, struct error *err)
{
    struct trace_reader_options options = terminal_reader_options();
    struct warp_summary summary;
    bool ok = warp_summary_read(args->operands[0], &options, &summary, err) &&
              write_summary(args, &summary, err);
    warp_summary_free(&summary);
    return ok ? EXIT_OK : EXIT_ERROR;
}

static const struct flag flags[] = {
    TEXT_OR_JSON_FLAG,
    OUTPUT_FLAG("FILE"),
    {0},
};

static const struct example examples[] = {
    {"Find the warps that a hang left running", "cutracer analyze warp-summary kernel.ndjson"},
    {0},
};

const struct command warp_summary_command = {
    .name = "warp-summary",
    .summary = "List the warps that completed, were in progress or were never seen",
    .description = "A warp is completed if its last record is an EXIT.",
    .examples = examples,
    .flags = flags,
    ONE_INPUT("TRACE"),
    .run = run,
};
