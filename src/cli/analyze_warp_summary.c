#include "cli/analyze_each.h"
#include "query/warp_summary.h"
#include "trace/input.h"

static void append_summary(const struct warp_summary *summary, struct trace_job *job)
{
    if (job->layout == LAYOUT_TEXT) {
        warp_summary_append_text(summary, &job->report);
        return;
    }
    struct buffer json = {0};
    warp_summary_append_json(summary, &json);
    value_append_document(&json, &job->report);
    buffer_free(&json);
}

static bool summarise(struct trace_job *job, struct error *err)
{
    struct warp_summary summary;
    bool ok = warp_summary_read(job->path, &job->options, &summary, err);
    if (ok && summary.observed == 0 && !job->is_one_of_several)
        ok = fail(err, "%s: no record has a 'warp' field", input_name(job->path));
    if (ok)
        append_summary(&summary, job);
    warp_summary_free(&summary);
    return ok;
}

static int run(const struct arguments *args, struct error *err)
{
    struct analysis_batch batch = {
        .analyze = summarise,
        .layout = text_or_json(args),
        .written_note = "Output written to",
    };
    return analyze_each(args, &batch, err);
}

static const struct flag flags[] = {
    TEXT_OR_JSON_FLAG,
    OUTPUT_FLAG("FILE"),
    {0},
};

static const struct example examples[] = {
    {"Find the warps that a hang left running", "cutracer analyze warp-summary kernel.ndjson"},
    {0},
};

const struct command warp_summary_command = {
    .name = "warp-summary",
    .summary = "List the warps that completed, were in progress or were never seen",
    .description = "A warp is completed if its last record is an EXIT.",
    .examples = examples,
    .flags = flags,
    INPUTS("TRACE..."),
    .run = run,
};
