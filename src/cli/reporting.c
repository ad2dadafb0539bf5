#include "cli/reporting.h"

#include "base/file.h"
#include "base/util.h"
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

bool reporting_open(struct reporting *reporting, const struct arguments *args, struct error *err)
{
    const char *rules = argument_text(args, "suppressions");
    *reporting = (struct reporting){0};
    return argument_integer(args, "error-exitcode", 1, UINT8_MAX, &reporting->failing_status,
                            err) &&
           choose_sources(args, &reporting->sources, err) &&
           (!rules || suppressions_read(&reporting->suppressions, rules, err));
}

void reporting_close(struct reporting *reporting)
{
    sources_free(&reporting->sources);
    suppressions_free(&reporting->suppressions);
}

static void print_summary(const struct run_report *report, const struct sources *sources,
                          const char *written_to, FILE *stream)
{
    struct buffer text = {0};
    summary_write(span_of_buffer(&report->json), &text);
    fputs(buffer_string(&text), stream);
    buffer_free(&text);
    if (!written_to)
        return;
    fprintf(stream, "The whole report is %s%sreport.html", written_to, path_separator(written_to));
    if (sources->quoted.count > 0)
        fprintf(stream, ", which quotes %zu source file%s", sources->quoted.count,
                plural_s(sources->quoted.count));
    fputc('\n', stream);
}

/* The verdict is printed even if the files cannot be written. */
static bool show(const struct run_report *report, struct sources *sources, const char *written_to,
                 FILE *stream, struct error *err)
{
    *err = report->unreadable;
    bool is_written = run_report_write(report, sources, written_to, err);
    if (stream)
        print_summary(report, sources, is_written ? written_to : NULL, stream);
    else
        output_write_json(NULL, &report->json, err);
    return !err->message[0];
}

int reporting_run(struct reporting *reporting, const char *folder, const char *written_to,
                  FILE *stream, struct error *err)
{
    struct run_report report = {0};
    int status = EXIT_ERROR;
    if (run_report_read(&report, folder, &reporting->suppressions, err) &&
        show(&report, &reporting->sources, written_to, stream, err))
        status = reporting->failing_status && report.fails_gate ? (int)reporting->failing_status
                                                                : (int)report.verdict;
    run_report_free(&report);
    return status;
}
