#include "compare/validate.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/terminal.h"

#include <inttypes.h>

static const char *const format_labels[] = {
    [FORMAT_TEXT] = "Text", [FORMAT_ZSTD] = "NDJSON + Zstd", [FORMAT_NDJSON] = "NDJSON",
    [FORMAT_CLP] = "CLP",   [FORMAT_NATIVE] = "Native",
};

static void print_size(uint64_t bytes)
{
    const double kilo = 1024;
    double size = (double)bytes;
    if (size < kilo)
        printf("   File size:    %" PRIu64 " B\n", bytes);
    else if (size < kilo * kilo)
        printf("   File size:    %.1f KB\n", size / kilo);
    else
        printf("   File size:    %.1f MB\n", size / kilo / kilo);
}

static void print_valid(const struct validation *result, bool verbose)
{
    terminal_print(stdout, COLOUR_GREEN, "✅ Valid trace file");
    printf("\n   Format:       %s\n", format_labels[result->format]);
    printf("   Records:      %" PRIu64 "\n", result->record_count);
    struct span type = span_of_buffer(&result->message_type);
    if (result->format != FORMAT_TEXT && type.size > 0)
        printf("   Message type: %.*s\n", SPAN_ARGS(value_inside(type)));
    print_size(result->file_size);
    if (verbose)
        printf("   Compression:  %s\n", validation_compression(result));
}

static bool print_result(const struct arguments *args, const struct validation *result,
                         struct error *err)
{
    struct buffer text = {0};
    bool ok = true;
    if (argument_given(args, "json")) {
        validation_append_json(result, &text);
        ok = output_write_json(NULL, &text, err);
    } else if (result->errors.count == 0) {
        print_valid(result, argument_given(args, "verbose"));
    } else {
        messages_append_text(&result->errors, SIZE_MAX, &text);
        terminal_print(stdout, COLOUR_RED, "❌ Validation failed");
        printf("\n%s", buffer_string(&text));
    }
    buffer_free(&text);
    return ok;
}

static int run(const struct arguments *args, struct error *err)
{
    const char *path = args->operands[0];
    bool is_quiet = argument_given(args, "quiet");
    struct trace_reader_options options =
        is_quiet ? (struct trace_reader_options){0} : terminal_reader_options();
    options.syntax = (enum trace_syntax)argument_choice(args, "format");

    struct validation result;
    bool is_valid = validate_trace(path, &options, &result, err) &&
                    (is_quiet || print_result(args, &result, err)) && result.errors.count == 0;
    validation_free(&result);
    return is_valid ? EXIT_OK : EXIT_ERROR;
}

/* In the order of enum trace_syntax. */
static const char *const formats[] = {"auto", "json", "text", NULL};

static const struct flag flags[] = {
    {"format", 'f', .value = "FORMAT", .choices = formats, .fallback = "auto",
     .help = "What the file holds; auto goes by its content"},
    {"quiet", 'q', .help = "Print nothing"},
    {"json", .help = "Print the result as JSON"},
    {"verbose", 'v', .help = "Also show the compression"},
    {0},
};

static const struct example examples[] = {
    {"Check a trace in a script", "cutracer validate -q kernel.ndjson.zst && echo sound"},
    {0},
};

const struct command validate_command = {
    .name = "validate",
    .summary = "Check a trace's syntax and fields, and that it is whole",
    .description = "Exits with 0 if the trace is valid, and 1 if it is not.",
    .examples = examples,
    .flags = flags,
    ONE_INPUT("TRACE"),
    .run = run,
};
