/* `cutracer report`: one report for the run in a folder. */
#include "base/file.h"
#include "base/util.h"
#include "cli/command.h"
#include "cli/output.h"
#include "report/views.h"

static bool choose_sources(const struct arguments *args, struct sources *sources, struct error *err)
{
    sources->quotes_nothing = argument_given(args, "no-source");
    sources->may_have_moved = argument_given(args, "source-root");
    int position = 0;
    for (const char *root; (root = argument_each(args, "source-root", &position));) {
        if (!sources_add_root(sources, root, err))
            return false;
    }
    return sources->may_have_moved || sources_add_root(sources, ".", err);
}

static void print_summary(const struct run_report *report, const struct sources *sources,
                          const char *written_to)
{
    struct buffer text = {0};
    summary_write(span_of_buffer(&report->json), &text);
    fputs(buffer_string(&text), stdout);
    buffer_free(&text);
    if (!written_to)
        return;
    printf("The whole report is %s%sreport.html", written_to, path_separator(written_to));
    if (sources->quoted.count > 0)
        printf(", which quotes %zu source file%s", sources->quoted.count,
               plural_s(sources->quoted.count));
    putchar('\n');
}

/* The verdict is printed even if the files cannot be written. */
static bool show(const struct arguments *args, const struct run_report *report,
                 struct sources *sources, struct error *err)
{
    const char *folder =
        argument_given(args, "output") ? argument_text(args, "output") : report->folder;
    *err = report->unreadable;
    bool is_written = run_report_write(report, sources, folder, err);
    if (strcmp(argument_text(args, "format"), "json") == 0)
        output_write_json(NULL, &report->json, err);
    else
        print_summary(report, sources, is_written ? folder : NULL);
    return !err->message[0];
}

static int run_report(const struct arguments *args, struct error *err)
{
    const char *rules = argument_text(args, "suppressions");
    struct suppressions suppressions = {0};
    struct sources sources = {0};
    struct run_report report = {0};
    int64_t failing_status = EXIT_OK;
    int status = EXIT_ERROR;
    if (!argument_integer(args, "error-exitcode", 1, UINT8_MAX, &failing_status, err) ||
        !choose_sources(args, &sources, err) ||
        (rules && !suppressions_read(&suppressions, rules, err)))
        status = EXIT_USAGE;
    else if (run_report_read(&report, args->operands[0], &suppressions, err) &&
             show(args, &report, &sources, err))
        status = failing_status && report.fails_gate ? (int)failing_status : (int)report.verdict;
    run_report_free(&report);
    sources_free(&sources);
    suppressions_free(&suppressions);
    return status;
}

static const struct flag flags[] = {
    {"output", 'o', .value = "DIR", .help = "Write the three files here, not to the run's folder"},
    TEXT_OR_JSON_FLAG,
    {"suppressions", 's', .value = "FILE", .is_input = true,
     .help = "Set aside the findings that match a line of this file"},
    {"source-root", .value = "DIR", .repeatable = true,
     .help = "Quote source files from below this folder, in place of the working directory"},
    {"no-source", .help = "Quote no source in the page"},
    {"error-exitcode", .value = "N",
     .help = "Exit with this status for an error, a warning, or anything that was not checked"},
    {0},
};

const struct command report_command = {
    .name = "report",
    .summary = "Sum up what the analyses of a run found, and what they covered",
    .description = "Merges all processes and ranks, with one entry for each cause. It prints a "
                   "summary, and writes report.json, report.sarif and report.html.\n"
                   "The exit status is 1 for an error, 3 if nothing was checked, and otherwise 0.",
    .examples =
        (const struct example[]){
            {"Report on a run of `cutracer trace -a data_race -o out`", "cutracer report out"},
            {"Fail a CI job for anything that is not known and accepted",
             "cutracer report out --suppressions known.txt --error-exitcode 1"},
            {0},
        },
    .flags = flags,
    ONE_INPUT("DIR"),
    .run = run_report,
};
