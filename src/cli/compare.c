#include "compare/compare.h"
#include "base/file.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "run/trace_files.h"

static bool is_regular_file(const char *path)
{
    return !path_is_standard(path) && file_is_regular(path);
}

/* compare_formats reads each file twice, so pipes are compared warp by warp. */
static bool is_text_against_json(const struct arguments *args,
                                 struct trace_reader *const readers[2])
{
    enum trace_format second = trace_reader_format(readers[1]);
    return trace_reader_format(readers[0]) == FORMAT_TEXT &&
           (second == FORMAT_NDJSON || second == FORMAT_ZSTD) &&
           is_regular_file(args->operands[0]) && is_regular_file(args->operands[1]) &&
           !argument_given(args, "by-warp") && !argument_given(args, "ignore-values");
}

/* Sets `*subject` to what was compared. */
static bool compare(const struct arguments *args, struct comparison *result, const char **subject,
                    struct error *err)
{
    const char *const paths[] = {args->operands[0], args->operands[1]};
    bool is_report = is_validation_report(paths[0]);
    *subject = "Reports";
    if (is_report != is_validation_report(paths[1]))
        return fail(err, "%s is a validation report, and %s is not", paths[!is_report],
                    paths[is_report]);
    if (is_report)
        return compare_reports(paths, result, err);

    struct trace_reader_options options = argument_given(args, "quiet")
                                              ? (struct trace_reader_options){0}
                                              : terminal_reader_options();
    struct trace_files files = {0};
    struct trace_reader *readers[2] = {0};
    bool ok = true;
    for (size_t side = 0; ok && side < 2; side++) {
        ok = trace_files_add_one(&files, paths[side], err) &&
             (readers[side] = trace_files_open(&files, side, &options, err)) != NULL;
    }
    bool by_sets = ok && is_text_against_json(args, readers);
    *subject = by_sets ? "Formats" : "Traces";
    if (by_sets)
        ok = compare_formats(paths[0], paths[1], &options, result, err);
    else if (ok)
        ok = compare_warps(readers, !argument_given(args, "ignore-values"), result, err);
    trace_reader_close(readers[0]);
    trace_reader_close(readers[1]);
    trace_files_free(&files);
    return ok;
}

static bool print_result(const struct arguments *args, struct comparison *result,
                         const char *subject, size_t top, struct error *err)
{
    struct buffer text = {0};
    bool ok = true;
    if (argument_given(args, "json")) {
        comparison_append_json(result, &text);
        ok = output_write_json(NULL, &text, err);
    } else {
        printf("%s\n", buffer_string(&result->text));
        if (result->differences.count == 0)
            terminal_print(stdout, COLOUR_GREEN, "✅ %s are consistent", subject);
        else
            terminal_print(stdout, COLOUR_RED, "❌ Inconsistencies found:");
        messages_append_text(&result->differences, top, &text);
        printf("\n%s", buffer_string(&text));
    }
    buffer_free(&text);
    return ok;
}

static int run(const struct arguments *args, struct error *err)
{
    size_t top;
    if (!argument_top(args, &top, err))
        return EXIT_USAGE;
    if (path_is_standard(args->operands[0]) && path_is_standard(args->operands[1]))
        return fail_usage(err, "only one of the two can be standard input");

    struct comparison result = {0};
    const char *subject;
    bool agree =
        compare(args, &result, &subject, err) &&
        (argument_given(args, "quiet") || print_result(args, &result, subject, top, err)) &&
        result.differences.count == 0;
    comparison_free(&result);
    return agree ? EXIT_OK : EXIT_ERROR;
}

static const struct flag flags[] = {
    {"by-warp", .help = "Compare text and NDJSON warp by warp too"},
    {"ignore-values", .help = "Compare only each warp's instructions and active lanes"},
    {"top", .value = "N", .fallback = "20", .help = "List the first N differences; 0 for all"},
    {"quiet", 'q', .help = "Print nothing"},
    {"json", .help = "Print the result as JSON, with every difference"},
    {0},
};

static const struct example examples[] = {
    {"Find where each warp of a bad run leaves a good one",
     "cutracer compare good.cutrace bad.cutrace"},
    {"Check that two formats agree", "cutracer compare kernel.log kernel.ndjson"},
    {0},
};

const struct command compare_command = {
    .name = "compare",
    .summary = "Compare two traces, or two validation reports",
    .description =
        "Gives each warp's first differing instruction or value. A text trace followed by NDJSON "
        "is compared only by its counts and its sets of CTAs, warps and instructions.\n"
        "Exits with 0 if the two agree, and 1 if they do not, or if one is incomplete or both are "
        "empty.",
    .examples = examples,
    .flags = flags,
    .operands = "LEFT RIGHT",
    .min_operands = 2,
    .max_operands = 2,
    .operands_are_inputs = true,
    .run = run,
};
