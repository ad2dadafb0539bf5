#include "trace/convert.h"
#include "base/file.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/stdio_guard.h"
#include "cli/terminal.h"
#include "run/trace_files.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    MAX_ZSTD_LEVEL = 22,
};

static bool choose_format(const struct arguments *args, struct trace_writer_options *options,
                          struct error *err)
{
    const char *path = argument_text(args, "output");
    int64_t level = 0;
    if (!argument_integer(args, "zstd-level", 1, MAX_ZSTD_LEVEL, &level, err))
        return false;
    options->zstd_level = (int)level;

    if (argument_given(args, "format"))
        options->format = (enum trace_format)argument_choice(args, "format");
    else
        options->format = output_is_file(path) ? format_of_name(path) : FORMAT_NDJSON;
    if (options->format == FORMAT_NONE)
        return fail(err, "the name '%s' implies no format: add --format", path);
    if (!output_is_file(path) && options->format != FORMAT_NDJSON && options->format != FORMAT_TEXT)
        return fail(err, "the %s format needs --output", trace_format_names[options->format]);
    return true;
}

static bool write_trace(struct trace_reader *reader, const char *path,
                        const struct trace_writer_options *format, struct error *err)
{
    /* A CLP archive is a folder, which its writer replaces in one step. */
    struct draft draft = {0};
    bool is_drafted = output_is_file(path) && format->format != FORMAT_CLP;
    uint64_t count = 0;
    bool ok =
        file_make_parents(path, err) &&
        convert_trace(reader, is_drafted ? draft_begin(&draft, path) : path, format, &count, err);
    ok = draft_end(&draft, ok, err);
    if (ok && output_is_file(path))
        terminal_note("%" PRIu64 " records written to %s", count, path);
    return ok;
}

static int run(const struct arguments *args, struct error *err)
{
    struct trace_writer_options format = {0};
    if (!choose_format(args, &format, err))
        return EXIT_USAGE;

    /* A shell completes an archive's name with a slash. */
    char path[PATH_MAX];
    struct span name = span_of(argument_text(args, "output"));
    name.size -= format.format == FORMAT_CLP && span_ends_with(name, "/");
    snprintf(path, sizeof path, "%.*s", SPAN_ARGS(name));

    struct trace_reader_options options = terminal_reader_options();
    if (!output_is_file(path) && isatty(STDOUT_FILENO))
        options.progress = NULL;
    else if (format.format != FORMAT_TEXT)
        stdio_guard_lift();
    struct trace_files files = {0};
    struct trace_reader *reader = trace_files_add_one(&files, args->operands[0], err)
                                      ? trace_files_open(&files, 0, &options, err)
                                      : NULL;
    if (reader && trace_reader_format(reader) == FORMAT_TEXT && format.format != FORMAT_TEXT)
        terminal_warn("text holds no timestamp, and for reg_trace no pc, opcode_id or "
                      "grid_launch_id; these are written as 0");
    bool ok = reader && write_trace(reader, path, &format, err);
    trace_reader_close(reader);
    trace_files_free(&files);
    return ok ? EXIT_OK : EXIT_ERROR;
}

/* In the order of enum trace_format. */
static const char *const formats[] = {"text", "zstd", "ndjson", "clp", "native", NULL};

static const struct flag flags[] = {
    {"output", 'o', .value = "FILE", .fallback = "-", .is_output = true,
     .help = "The trace to write"},
    {"format", 'f', .value = "FORMAT", .choices = formats,
     .help = "Its format, if its suffix does not tell"},
    {"zstd-level", .value = "N", .fallback = "9", .help = "Compression level, from 1 to 22"},
    {0},
};

static const struct example examples[] = {
    {"Expand a native trace", "cutracer convert kernel.cutrace -o kernel.ndjson"},
    {"Read any trace as text", "cutracer convert kernel.ndjson.zst --format text | less"},
    {0},
};

const struct command convert_command = {
    .name = "convert",
    .summary = "Write a trace in another format",
    .description = "The output's suffix chooses the format: .ndjson, .ndjson.zst, .log, .clp or "
                   ".cutrace. Only text loses anything: the metadata and some fields.",
    .examples = examples,
    .flags = flags,
    ONE_INPUT("TRACE"),
    .run = run,
};
