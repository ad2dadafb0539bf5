/* `cutracer report`: one report for the run in a folder. */
#include "cli/reporting.h"

static int run_report(const struct arguments *args, struct error *err)
{
    const char *folder = args->operands[0];
    const char *written_to =
        argument_given(args, "output") ? argument_text(args, "output") : folder;
    bool is_json = strcmp(argument_text(args, "format"), "json") == 0;
    struct reporting reporting;
    int status = reporting_open(&reporting, args, err)
                     ? reporting_run(&reporting, folder, written_to, is_json ? NULL : stdout, err)
                     : EXIT_USAGE;
    reporting_close(&reporting);
    return status;
}

static const struct flag flags[] = {
    {"output", 'o', .value = "DIR", .help = "Write the three files here, not to the run's folder"},
    TEXT_OR_JSON_FLAG,
    REPORTING_FLAGS,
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
