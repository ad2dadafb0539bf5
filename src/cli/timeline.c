#include "cli/timeline.h"

#include "base/util.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "config/settings.h"
#include "timeline/newest.h"

enum {
    LAST_REGISTER = 254,
    LAST_UNIFORM_REGISTER = 62,
    MOST_EVENTS = 100 * 1000 * 1000,
};

/* In the order of enum value_style. */
const char *const value_styles[] = {"hex", "int", "float", NULL};

static bool parse_range_flag(const struct arguments *args, const char *name, struct range *range,
                             struct error *err)
{
    return range_parse(span_of(argument_text(args, name)), range, err) ||
           fail_at(err, "--%s", name);
}

static bool parse_registers(const char *list, struct timeline_options *options, struct error *err)
{
    struct span rest = span_of(list ? list : "");
    for (struct span name; list_take(&rest, &name);) {
        struct span digits = name;
        bool is_uniform = span_take(&digits, "U");
        uint64_t number;
        if (!span_take(&digits, "R") || !span_number(digits, 10, &number) ||
            number > (is_uniform ? LAST_UNIFORM_REGISTER : LAST_REGISTER))
            return fail(err, "--registers: '%.*s' is not one of R0 to R%d or UR0 to UR%d",
                        SPAN_ARGS(name), LAST_REGISTER, LAST_UNIFORM_REGISTER);
        if (options->register_count == TIMELINE_MAX_REGISTERS)
            return fail(err, "--registers takes at most %d", TIMELINE_MAX_REGISTERS);
        options->registers[options->register_count++] =
            (struct chosen_register){is_uniform, (uint8_t)number};
    }
    return true;
}

bool timeline_parse_flags(const struct arguments *args, struct timeline_options *options,
                          struct error *err)
{
    int64_t max_events = 0;
    *options =
        (struct timeline_options){.style = (enum value_style)argument_choice(args, "values")};
    if (!parse_range_flag(args, "ctas", &options->ctas, err) ||
        !parse_range_flag(args, "warps", &options->warps, err) ||
        !parse_range_flag(args, "time", &options->microseconds, err) ||
        !parse_registers(argument_text(args, "registers"), options, err) ||
        !argument_integer(args, "max-events", 1, MOST_EVENTS, &max_events, err))
        return false;
    options->max_events = (uint64_t)max_events;
    return options->microseconds.first < options->microseconds.last ||
           fail(err, "--time: give a start and a later end, such as 10-20");
}

static bool write_file(const struct warp_timeline *timeline, const char *path, struct error *err)
{
    struct output output;
    if (!output_open(&output, path, false, err))
        return false;
    bool ok = warp_timeline_write(timeline, output_drain, &output) || ferror(output.stream) ||
              fail_memory(err);
    return output_close(&output, ok, err);
}

static bool draw(const char *trace, const struct timeline_options *options, const char *output,
                 struct error *err)
{
    struct warp_timeline *timeline =
        warp_timeline_load(trace, options, terminal_reader_options(), err);
    bool ok = timeline && write_file(timeline, output, err);
    if (ok && output_is_file(output)) {
        struct timeline_summary summary = warp_timeline_summary(timeline);
        terminal_note("%zu events of %zu warp%s, %s, written to %s", summary.events, summary.warps,
                      plural_s(summary.warps),
                      summary.has_clocks ? "in GPU time" : "in instruction order (no GPU clocks)",
                      output);
    }
    warp_timeline_free(timeline);
    return ok;
}

static int run(const struct arguments *args, struct error *err)
{
    struct timeline_options options;
    const char *output = argument_text(args, "output");
    if (!timeline_parse_flags(args, &options, err))
        return EXIT_USAGE;
    if (names_gpu_trace(output))
        return fail_usage(err, "%s names a trace or a folder; the output is a .json file", output);

    struct buffer trace = {0};
    bool ok = find_newest_trace(args->operands[0], &trace, err) &&
              draw(trace.data, &options, output, err);
    buffer_free(&trace);
    return ok ? EXIT_OK : EXIT_ERROR;
}

static const struct flag flags[] = {
    {"output", 'o', .value = "FILE", .fallback = "trace.json", .is_output = true,
     .help = "The timeline to write"},
    TIMELINE_FLAGS,
    {0},
};

static const struct example examples[] = {
    {"Draw a launch traced with -a timeline", "cutracer timeline kernel.cutrace -o trace.json"},
    {"Follow two registers of one warp",
     "cutracer timeline kernel.ndjson --ctas 0 --warps 1 --registers R4,UR6"},
    {0},
};

const struct command timeline_command = {
    .name = "timeline",
    .summary = "Draw a launch's warps as a timeline for Perfetto",
    .description = "Each SM is a process and each warp a track, with its waits, TMA and MMA issue, "
                   "loops and clock-delimited regions. That needs a trace made with "
                   "CUTRACER_ANALYSIS=timeline; any other is drawn in instruction order.\n"
                   "A folder stands for its newest trace.",
    .examples = examples,
    .flags = flags,
    ONE_INPUT("TRACE"),
    .run = run,
};
