#include "cli/analyze_each.h"

#include "analysis/findings.h"
#include "base/cell.h"
#include "base/plain_text.h"
#include "cli/output.h"
#include "cli/terminal.h"

struct tally {
    size_t reported;
    size_t with_defects;
    size_t unchecked;
    size_t unreadable;
};

enum report_layout text_or_json(const struct arguments *args)
{
    return strcmp(argument_text(args, "format"), "json") == 0 ? LAYOUT_JSON : LAYOUT_TEXT;
}

static void append_section(const struct trace_job *job, bool is_first, struct buffer *out)
{
    buffer_puts(out, is_first ? "==> " : "\n==> ");
    plain_text_append(span_of(job->path), out);
    buffer_puts(out, " <==\n");
    buffer_append(out, job->report.data, job->report.size);
}

/* The object gains the member `trace`. */
static void append_item(const struct trace_job *job, bool is_first, struct buffer *out)
{
    buffer_puts(out, is_first ? "[" : ",");
    buffer_puts(out, "\n  {\n    \"trace\": ");
    value_append_string(span_of(job->path), out);
    buffer_putc(out, ',');
    struct span rest = span_trim(span_of_buffer(&job->report));
    span_take(&rest, "{");
    span_take(&rest, "\n");
    for (struct span line; span_take_item(&rest, '\n', &line);)
        buffer_printf(out, "\n  %.*s", SPAN_ARGS(line));
}

/* The rows gain the first column `trace`. */
static void append_rows(const struct trace_job *job, bool is_first, struct buffer *out)
{
    struct span rest = span_trim(span_of_buffer(&job->report));
    struct span line;
    if (span_take_item(&rest, '\n', &line) && is_first)
        buffer_printf(out, "trace,%.*s\n", SPAN_ARGS(line));
    while (span_take_item(&rest, '\n', &line)) {
        cell_append_csv(span_of(job->path), false, out);
        buffer_printf(out, ",%.*s\n", SPAN_ARGS(line));
    }
}

static bool print_report(const struct trace_job *job, bool is_first, FILE *stream,
                         struct error *err)
{
    static void (*const append[])(const struct trace_job *, bool, struct buffer *) = {
        [LAYOUT_TEXT] = append_section,
        [LAYOUT_JSON] = append_item,
        [LAYOUT_CSV] = append_rows,
    };
    struct buffer joined = {0};
    if (job->is_one_of_several)
        append[job->layout](job, is_first, &joined);
    const struct buffer *text = job->is_one_of_several ? &joined : &job->report;
    bool ok = !(joined.failed || job->report.failed) || fail_memory(err);
    if (ok)
        fwrite(text->data, 1, text->size, stream);
    buffer_free(&joined);
    return ok;
}

static void print_closing(const struct analysis_batch *batch, const struct tally *tally,
                          bool has_omissions, FILE *stream)
{
    if (batch->layout == LAYOUT_JSON)
        fputs(tally->reported > 0 ? "\n]\n" : "[]\n", stream);
    if (batch->layout != LAYOUT_TEXT || !batch->is_gate)
        return;
    size_t count = tally->reported + tally->unreadable;
    fprintf(stream, "%s%zu trace%s: %zu with errors or warnings, %zu not wholly checked%s\n",
            tally->reported > 0 ? "\n" : "", count, plural_s(count), tally->with_defects,
            tally->unchecked + tally->unreadable,
            has_omissions ? ". More was not checked; see the warnings" : "");
}

/* One of several that cannot be read does not hide what the others hold. */
static bool run_job(const struct analysis_batch *batch, struct trace_job *job, FILE *stream,
                    struct tally *tally, struct error *err)
{
    bool ok = batch->analyze(job, err);
    if (ok && job->report.size > 0) {
        tally->with_defects += job->has_defects;
        tally->unchecked += job->is_unchecked;
        ok = print_report(job, tally->reported++ == 0, stream, err);
    } else if (!ok && job->is_one_of_several) {
        terminal_warn(err->message);
        tally->unreadable++;
        ok = true;
    }
    buffer_free(&job->report);
    return ok;
}

static int analyze_files(const struct arguments *args, const struct analysis_batch *batch,
                         const struct trace_files *files, struct error *err)
{
    const char *path = argument_text(args, "output");
    struct output output;
    if (!output_open(&output, path, false, err))
        return EXIT_ERROR;

    bool are_several = files->has_folder || args->operand_count > 1;
    struct trace_reader_options options = terminal_reader_options();
    struct tally tally = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < trace_files_count(files); i++) {
        struct trace_job job = {
            .args = args,
            .layout = batch->layout,
            .path = trace_files_at(files, i),
            .options = trace_files_options(files, i, &options),
            .is_one_of_several = are_several,
            .must_be_whole = files->is_gate,
            .has_ended = trace_files_has_ended(files, i),
        };
        ok = run_job(batch, &job, output.stream, &tally, err);
    }
    bool has_omissions = trace_files_warn(files, &options);
    if (ok && tally.reported + tally.unreadable == 0 && batch->needs_one)
        ok = fail(err, "%s", batch->if_none);
    else if (ok && tally.reported + tally.unreadable == 0 && batch->if_none)
        terminal_note("%s", batch->if_none);
    if (ok && are_several)
        print_closing(batch, &tally, has_omissions, output.stream);
    if (ok && tally.unreadable > 0)
        error_set(err, "%zu of the %zu traces could not be analysed", tally.unreadable,
                  trace_files_count(files));
    bool keeps = ok && (tally.reported > 0 || tally.unreadable == 0);
    if (!output_close(&output, keeps, err) || tally.unreadable > 0)
        return EXIT_ERROR;

    if (batch->written_note && output_is_file(path))
        terminal_note("%s %s", batch->written_note, path);
    err->message[0] = '\0';
    bool fails = tally.with_defects > 0 || tally.unchecked > 0 || has_omissions;
    return fails ? batch->failing_status : EXIT_OK;
}

int analyze_each(const struct arguments *args, const struct analysis_batch *batch,
                 struct error *err)
{
    struct trace_files files = {
        .prefers_native = batch->prefers_native,
        .is_gate = batch->failing_status != EXIT_OK,
    };
    int status = trace_files_add(&files, args->operands, err)
                     ? analyze_files(args, batch, &files, err)
                     : EXIT_ERROR;
    trace_files_free(&files);
    return status;
}
