#include "analysis/examine.h"

#include "analysis/feed.h"

static bool check_recorded(const struct analysis *analysis, const struct trace_reader *reader,
                           struct error *err)
{
    const struct trace_launch *launch = trace_reader_launch(reader);
    uint32_t recorded = launch ? launch->kernel->modes : 0;
    uint32_t missing = analysis->modes & ~recorded;
    if (launch && !missing)
        return true;
    struct buffer names = {0};
    for (enum mode mode = 0; mode < MODE_COUNT; mode++) {
        if (missing & BIT(mode))
            buffer_printf(&names, "%s%s", names.size > 0 ? " and " : "", mode_names[mode]);
    }
    error_set(err,
              "%s: this trace lacks %s; record it with\n"
              "  cutracer trace -a %s --trace-format native -- PROGRAM",
              trace_reader_name(reader),
              recorded ? buffer_string(&names) : "metadata that names its modes", analysis->name);
    buffer_free(&names);
    return false;
}

static bool find(const struct analysis *analysis, const struct feed *feed,
                 struct findings *findings, struct error *err)
{
    void *state = analysis->start(trace_reader_launch(feed->reader));
    if (!state)
        return fail_memory(err);
    bool ok = feed_all(feed, analysis, state, err);
    analysis->conclude(state, ok && !trace_reader_incomplete(feed->reader), findings);
    return ok;
}

static bool report(struct examination *examination, struct findings *findings,
                   const struct trace_reader *reader, const struct trace_reader_options *options,
                   struct error *err)
{
    const struct trace_launch *launch = trace_reader_launch(reader);
    struct error why;
    struct kernel_code *code = kernel_code_open(launch->kernel, trace_reader_name(reader), &why);
    if (!code)
        trace_warn(options, "no source lines: %s", why.message);
    struct report_setting setting = {
        .analysis = examination->analysis->name,
        .launch = launch,
        .code = code,
        .incomplete = trace_reader_incomplete(reader),
        .as_text = examination->as_text,
    };
    examination->defects =
        findings_count(findings, SEVERITY_WARNING) + findings_count(findings, SEVERITY_ERROR);
    bool ok = findings_write(findings, &setting, &examination->report, err);
    examination->is_partial = setting.incomplete || findings_are_partial(findings);
    if (examination->is_partial && examination->as_text)
        buffer_puts(&examination->report, "Not all of this launch was checked.\n");
    kernel_code_free(code);
    return ok;
}

bool examine_trace(struct examination *examination, const char *path,
                   const struct trace_reader_options *options, struct error *err)
{
    struct feed feed;
    struct findings findings = {0};
    bool ok = feed_open(&feed, path, options, err) &&
              check_recorded(examination->analysis, feed.reader, err) &&
              find(examination->analysis, &feed, &findings, err) &&
              report(examination, &findings, feed.reader, options, err);
    findings_free(&findings);
    feed_close(&feed);
    return ok;
}
