#include "analysis/explain.h"

#include "analysis/feed.h"

enum {
    MAX_CTA_THREADS = 1024,
};

static double volume(const uint32_t size[3])
{
    return (double)size[0] * size[1] * size[2];
}

static bool check_launch(const struct trace_launch *launch, struct error *err)
{
    if (!launch || launch->kernel->instruction_count == 0)
        return fail(err, "it has no table of instructions");
    if (!(launch->kernel->modes & (BIT(MODE_REG) | BIT(MODE_OPCODE))))
        return fail(err, "it has neither reg_trace nor opcode_only records");
    if (volume(launch->block) == 0 || volume(launch->block) > MAX_CTA_THREADS ||
        volume(launch->grid) == 0 ||
        volume(launch->grid) * launch_warps_per_cta(launch) > UINT32_MAX)
        return fail(err, "no launch has its grid and block");
    return true;
}

static bool explain_state(const struct analysis *analysis, void *state,
                          const struct trace_reader *reader,
                          const struct trace_reader_options *options, struct buffer *text,
                          struct buffer *json, struct error *err)
{
    struct error problem;
    struct kernel_code *code =
        kernel_code_open(trace_reader_launch(reader)->kernel, trace_reader_name(reader), &problem);
    if (!code)
        trace_warn(options, "no source lines are shown: %s", problem.message);
    struct launch_end end = {.cause = trace_reader_incomplete(reader), .code = code};
    bool ok = analysis->explain(state, &end, text, json, err);
    kernel_code_free(code);
    return ok;
}

static bool explain_records(const struct analysis *analysis, const struct feed *feed,
                            const struct trace_reader_options *options, struct buffer *text,
                            struct buffer *json, struct error *err)
{
    const struct trace_reader *reader = feed->reader;
    if (!feed->first)
        return true;
    if (!check_launch(trace_reader_launch(reader), err))
        return fail_at(err, "%s", trace_reader_name(reader));
    void *state = analysis->start(trace_reader_launch(reader));
    if (!state)
        return fail_memory(err);

    bool ok = feed_all(feed, analysis, state, err) &&
              explain_state(analysis, state, reader, options, text, json, err);
    return analysis->finish(state, json, err) && ok;
}

bool explain_trace(const struct analysis *analysis, const char *path,
                   const struct trace_reader_options *options, struct buffer *text,
                   struct buffer *json, struct error *err)
{
    struct feed feed;
    bool ok = feed_open(&feed, path, options, err) &&
              explain_records(analysis, &feed, options, text, json, err);
    feed_close(&feed);
    return ok;
}
