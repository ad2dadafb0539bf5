#include "cli/findings_command.h"

#include "cli/output.h"
#include "cli/terminal.h"
#include "query/examine.h"

const struct flag findings_flags[] = {
    {"format", 'f', .value = "FORMAT", .choices = (const char *const[]){"text", "json", NULL},
     .fallback = "text", .help = "Layout"},
    {"error-exitcode", .value = "N", .fallback = "0",
     .help = "Exit with this status if there is an error or a warning"},
    {"output", 'o', .value = "FILE", .help = "Write here, not to standard output"},
    {0},
};

int findings_run(const struct analysis *analysis, const struct arguments *args, struct error *err)
{
    int64_t status = EXIT_OK;
    if (!argument_integer(args, "error-exitcode", 0, UINT8_MAX, &status, err))
        return EXIT_USAGE;
    struct trace_reader_options options = terminal_reader_options();
    struct examination examination = {
        .analysis = analysis,
        .as_text = strcmp(argument_text(args, "format"), "text") == 0,
    };
    bool ok = examine_trace(&examination, args->operands[0], &options, err) &&
              output_write(argument_text(args, "output"), &examination.report, err);
    buffer_free(&examination.report);
    if (!ok)
        return EXIT_ERROR;
    return examination.defects > 0 ? (int)status : EXIT_OK;
}
