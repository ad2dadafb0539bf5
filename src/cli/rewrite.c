#include "rewrite/rewrite.h"
#include "base/demangle.h"
#include "base/file.h"
#include "base/json/writer.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "config/probes.h"
#include "run/unmatched_filters.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    KEPT_MEMORY = 32 << 20, /* the most that glibc accepts */
    SHOWN_DELAY_NS = 10000,
};

struct job {
    struct config config;
    struct probe_set probes;
    const struct cubin *cubin;
    struct cubin_edit *edit;
    struct buffer *json; /* the report, or NULL to print text */
    unsigned rewritten;
    unsigned declined;
};

static void report_json(struct buffer *json, const char *name, const char *reason,
                        uint32_t instructions, uint32_t probes)
{
    json_open_object(json, NULL);
    json_put_string(json, "name", name);
    json_put_string(json, "status", reason ? "declined" : "rewritten");
    json_put_string(json, "reason", reason);
    json_put_unsigned(json, "instructions", instructions);
    json_put_unsigned(json, "probes", probes);
    json_close_object(json);
}

static void rewrite_one(struct job *job, const struct cubin_function *kernel)
{
    struct error reason;
    struct twin_code twin;
    bool ok = rewrite_kernel(job->cubin, kernel, &job->probes, job->edit, &twin, &reason);
    uint32_t instructions = ok ? twin.instruction_count : kernel->code_size / INSTRUCTION_BYTES;
    job->rewritten += ok;
    job->declined += !ok;
    if (job->json)
        report_json(job->json, kernel->name, ok ? NULL : reason.message, instructions,
                    twin.probe_count);
    else if (ok)
        printf("rewritten  %s: %u instructions, %u probes\n", kernel->name, instructions,
               twin.probe_count);
    else
        printf("declined   %s: %s\n", kernel->name, reason.message);
    twin_code_free(&twin);
}

static bool is_selected(const char *filters, const char *name)
{
    if (!filters)
        return true;
    char *demangled = demangle(name);
    bool selected = filters_select(filters, name, demangled ? demangled : name);
    free(demangled);
    return selected;
}

static void warn_of_unmatched(const struct cubin *cubin, const char *filters)
{
    struct unmatched_filters unmatched = {0};
    unmatched_filters_add(&unmatched, filters);
    for (size_t i = 0; filters && i < cubin_function_count(cubin); i++) {
        const struct cubin_function *function = cubin_function_at(cubin, i);
        if (function->is_kernel)
            unmatched_filters_see(&unmatched, span_of(function->name));
    }
    struct error message;
    for (size_t position = 0; unmatched_filters_next(&unmatched, &position, &message);) {
        unmatched_filters_suggest(&unmatched, position, &message);
        terminal_warn(message.message);
    }
    unmatched_filters_free(&unmatched);
}

static bool rewrite_all(struct job *job, const char *filters, bool as_json, struct error *err)
{
    warn_of_unmatched(job->cubin, filters);
    struct buffer json = {0};
    job->json = as_json ? &json : NULL;
    json_open_object(&json, NULL);
    json_open_array(&json, "kernels");
    for (size_t i = 0; i < cubin_function_count(job->cubin); i++) {
        const struct cubin_function *function = cubin_function_at(job->cubin, i);
        if (function->is_kernel && is_selected(filters, function->name))
            rewrite_one(job, function);
    }
    json_close_array(&json);
    json_close_object(&json);
    job->json = NULL;
    if (!as_json)
        printf("%u rewritten, %u declined\n", job->rewritten, job->declined);
    bool ok = !as_json || output_write_json(NULL, &json, err);
    buffer_free(&json);
    return ok;
}

static bool write_result(const struct cubin_edit *edit, const char *path, struct error *err)
{
    struct buffer image = {0};
    bool ok = cubin_edit_write(edit, &image, err) && file_make_parents(path, err) &&
              file_replace(path, image.data, image.size, err);
    buffer_free(&image);
    return ok;
}

static bool rewrite_image(struct job *job, const struct buffer *image, const struct arguments *args,
                          struct error *err)
{
    struct cubin *cubin = cubin_parse(image->data, image->size, err);
    if (!cubin)
        return fail_at(err, "%s", args->operands[0]);
    job->cubin = cubin;
    job->edit = cubin_edit_new(cubin);

    const char *output = argument_text(args, "output");
    const char *filters = argument_text(args, "kernel-filters");
    bool ok = (job->edit || fail_memory(err)) &&
              rewrite_all(job, filters, argument_given(args, "json"), err) &&
              (!output || write_result(job->edit, output, err));
    cubin_edit_free(job->edit);
    cubin_free(cubin);
    return ok;
}

/* Every point is on, so that each is checked. */
static bool choose_delays(const struct arguments *args, struct config *config, struct error *err)
{
    int64_t warpgroup = DELAY_UNSET;
    if (!argument_integer(args, "delay-warpgroup-id", DELAY_UNSET, DELAY_LAST_WARPGROUP, &warpgroup,
                          err))
        return false;
    config->delay.ns = SHOWN_DELAY_NS;
    config->delay.chance = 1;
    config->delay.mode = (enum delay_mode)argument_choice(args, "delay-mode");
    config->delay.patterns = argument_text(args, "delay-patterns");
    config->delay.warpgroup = (int)warpgroup;

    struct buffer warnings = {0};
    bool ok = delay_config_resolve(&config->delay, true, &warnings, err);
    buffer_free(&warnings);
    return ok;
}

static bool choose_modes(const char *list, struct config *config, struct error *err)
{
    struct buffer modes = {0};
    struct span rest = span_of(list);
    for (struct span name; list_take(&rest, &name);) {
        if (span_is(name, analysis_names[ANALYSIS_PROFILE]))
            config->analyses = BIT(ANALYSIS_PROFILE);
        else
            buffer_printf(&modes, "%.*s,", SPAN_ARGS(name));
    }
    bool ok = config_parse_modes(buffer_string(&modes), &config->modes, err);
    buffer_free(&modes);
    return ok;
}

static int run(const struct arguments *args, struct error *err)
{
    struct job job = {0};
    config_defaults(&job.config);
    const char *modes = argument_text(args, "instrument");
    bool is_timeline = strcmp(modes, "timeline") == 0;
    bool is_check = strcmp(modes, "check") == 0;
    if (is_timeline)
        job.config.modes = BIT(MODE_TIME);
    else if (is_check)
        config_all_checks(&job.config);
    else if (strcmp(modes, "torture") == 0)
        config_only_torture(&job.config);
    else if (!choose_modes(modes, &job.config, err))
        return EXIT_USAGE;
    if (!is_check)
        job.config.time_points = is_timeline ? BIT(TIME_AT_SLICES) : DEFAULT_TIME_POINTS;
    if (is_timeline) /* as of one CTA, which has every kind of probe */
        job.config.ctas.last = 0;
    if (!config_rewrites(&job.config))
        return fail_usage(err, "--instrument names no mode");
    if (!choose_delays(args, &job.config, err))
        return EXIT_USAGE;
    job.probes = config_probes(&job.config);

    /* Each kernel's working memory is freed for the next; giving it back costs page faults. */
    mallopt(M_MMAP_THRESHOLD, KEPT_MEMORY);
    mallopt(M_TRIM_THRESHOLD, INT_MAX);

    struct buffer image = {0};
    bool ok = file_read_operand(args->operands[0], CUBIN_SIZE_LIMIT, &image, err) &&
              rewrite_image(&job, &image, args, err);
    buffer_free(&image);
    return ok ? EXIT_OK : EXIT_ERROR;
}

const struct command rewrite_command = {
    .name = "rewrite",
    .summary = "Add probes to a cubin's kernels and verify them, without a GPU",
    .description = "Does to each kernel what the tracer does at its first launch, and says which "
                   "kernels would be declined and why. The output is for reading with nvdisasm: "
                   "only the tracer can launch its kernels.",
    .examples =
        (const struct example[]){
            {"See whether every kernel can be traced", "cutracer rewrite app.cubin -i reg_trace"},
            {"Look at one kernel's probes",
             "cutracer rewrite app.cubin -i opcode_only -k softmax -o probed.cubin"},
            {0},
        },
    .flags =
        (const struct flag[]){
            {"instrument", 'i', .value = "MODES", .required = true,
             .help = "The modes to add probes for, and instr_profile, separated by commas; or "
                     "timeline, torture or check"},
            {"kernel-filters", 'k', .value = "LIST",
             .help = "Only kernels whose name contains one of these"},
            {"delay-mode", .value = "MODE", .choices = delay_mode_names, .fallback = "random",
             .help = "For random_delay, which has every point on here"},
            {"delay-patterns", .value = "TEXTS", .help = "For random_delay, as in `trace`"},
            {"delay-warpgroup-id", .value = "N", .help = "For random_delay, as in `trace`"},
            {"output", 'o', .value = "FILE", .is_output = true,
             .help = "Write the rewritten cubin"},
            {"json", .help = "Report as JSON"},
            {0},
        },
    ONE_INPUT("CUBIN"),
    .run = run,
};
