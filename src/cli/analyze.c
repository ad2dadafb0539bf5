/* `cutracer analyze`, most of whose subcommands are made from the table of analyses. */
#include "analysis/run.h"
#include "cli/analyze_each.h"

extern const struct command profile_command;
extern const struct command warp_summary_command;

static struct command commands[MAX_ANALYSES]; /* by enum analysis_kind */
static const struct command *subcommands[MAX_ANALYSES + 3];

const struct command analyze_command = {
    .name = "analyze",
    .summary = "Run an analysis on traces, or on the folder of a run",
    .subcommands = subcommands,
};

static enum analysis_kind kind_of(const struct arguments *args)
{
    return (enum analysis_kind)(args->command - commands);
}

static bool analyze_trace(struct trace_job *job, struct error *err)
{
    const struct analysis *analysis = analysis_table[kind_of(job->args)];
    /* Of a run's many launches, those that ended or never began need no explanation. */
    if (analysis->report == REPORT_EXPLANATION && job->is_one_of_several && job->has_ended)
        return true;

    struct report report = {0};
    bool as_text = job->layout == LAYOUT_TEXT;
    bool ok =
        analysis_run_file(kind_of(job->args), job->path, &job->options, as_text, &report, err);
    struct buffer *wanted = as_text ? &report.text : &report.body;
    job->report = *wanted;
    *wanted = (struct buffer){0};
    job->has_defects = findings_count(&report.findings, SEVERITY_WARNING) > 0 ||
                       findings_count(&report.findings, SEVERITY_ERROR) > 0;
    job->is_unchecked = report.is_partial;
    if (ok && report.may_be_cut && !report.is_partial && !job->has_ended &&
        (job->must_be_whole || report.has_no_record)) {
        trace_warn(&job->options, "%s %s, and no manifest says that it is whole", job->path,
                   report.has_no_record ? "has no record" : "has no mark of its end");
        job->is_unchecked = true;
    }
    report_free(&report);
    if (ok && job->report.size == 0 && !job->is_one_of_several)
        return fail(err, "%s: %s", job->path,
                    analysis->why_no_table ? analysis->why_no_table : "it has no records");
    return ok;
}

static int run_findings(const struct arguments *args, struct error *err)
{
    int64_t status = EXIT_OK;
    if (!argument_integer(args, "error-exitcode", 0, UINT8_MAX, &status, err))
        return EXIT_USAGE;
    struct analysis_batch batch = {
        .analyze = analyze_trace,
        .layout = text_or_json(args),
        .prefers_native = true,
        .is_gate = true,
        .failing_status = (int)status,
    };
    return analyze_each(args, &batch, err);
}

static int run_explanation(const struct arguments *args, struct error *err)
{
    struct analysis_batch batch = {
        .analyze = analyze_trace,
        .layout = text_or_json(args),
        .prefers_native = true,
        .if_none = "Nothing to explain: each of these launches ended, or has no records",
    };
    return analyze_each(args, &batch, err);
}

static int run_table(const struct arguments *args, struct error *err)
{
    const struct analysis *analysis = analysis_table[kind_of(args)];
    struct analysis_batch batch = {
        .analyze = analyze_trace,
        .layout = LAYOUT_CSV,
        .prefers_native = analysis->needs.extra_modes != 0,
        .if_none = analysis->why_no_table,
        .needs_one = true,
        .written_note = analysis->written_note,
    };
    return analyze_each(args, &batch, err);
}

static const struct flag findings_flags[] = {
    TEXT_OR_JSON_FLAG,
    {"error-exitcode", .value = "N", .fallback = "0",
     .help = "Exit with this status for an error, a warning, or anything that was not checked"},
    OUTPUT_FLAG("FILE"),
    {0},
};
static const struct flag explanation_flags[] = {TEXT_OR_JSON_FLAG, OUTPUT_FLAG("FILE"), {0}};
static const struct flag table_flags[] = {OUTPUT_FLAG("CSV"), {0}};

/* By enum report_kind. */
static const struct command templates[] = {
    [REPORT_FINDINGS] = {.flags = findings_flags, INPUTS("TRACE..."), .run = run_findings},
    [REPORT_EXPLANATION] = {.flags = explanation_flags, INPUTS("TRACE..."), .run = run_explanation},
    [REPORT_TABLE] = {.flags = table_flags, INPUTS("TRACE..."), .run = run_table},
};

/* Runs ahead of main, so that help and completion see a finished tree of commands. */
__attribute__((constructor)) static void make_subcommands(void)
{
    static struct example examples[MAX_ANALYSES][2];
    size_t count = 0;
    subcommands[count++] = &warp_summary_command;
    for (unsigned kind = 0; analysis_table[kind]; kind++) {
        const struct analysis_command *words = &analysis_table[kind]->command;
        if (!words->name)
            continue;
        struct command *command = &commands[kind];
        *command = templates[analysis_table[kind]->report];
        command->name = words->name;
        command->alias = words->alias;
        command->summary = words->summary;
        command->description = words->description;
        examples[kind][0] = (struct example){words->example_purpose, words->example};
        command->examples = examples[kind];
        subcommands[count++] = command;
    }
    subcommands[count] = &profile_command;
}
