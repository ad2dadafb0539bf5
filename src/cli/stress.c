/* `cutracer stress`: runs a command under one set of delays after another, until it fails. */
#include "base/file.h"
#include "base/shell_words.h"
#include "base/util.h"
#include "cli/environment.h"
#include "cli/output_guard.h"
#include "cli/reduction.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    EXIT_FOUND = 3,
    /* A flaky test may fail by chance, but hardly this often in a row. */
    PLAIN_RUNS = 3,
    MAX_VALUES = 5,
    SHOWN_OMISSIONS = 10,
};

enum knob {
    KNOB_NS,
    KNOB_CHANCE,
    KNOB_MODE,
    KNOB_MASK,
    KNOB_COUNT,
};

/* Each run takes the next value of every knob. The lists' lengths have no common factor, apart
   from those of mode and mask, which go together; so every combination comes up. */
static const struct {
    const char *variable;
    const char *values[MAX_VALUES + 1];
} knobs[KNOB_COUNT] = {
    [KNOB_NS] = {"CUTRACER_DELAY_NS", {"2000", "20000", "200000"}},
    [KNOB_CHANCE] = {"CUTRACER_DELAY_ENABLE_PROB", {"0.5", "0.5", "0.25", "0.5", "0.1"}},
    [KNOB_MODE] = {"CUTRACER_DELAY_MODE", {"random", "fixed", "cluster_fixed", "fixed"}},
    [KNOB_MASK] = {"CUTRACER_DELAY_WARP_MASK", {NULL}},
};

/* Delays of different warps tend to cancel out, so half of the runs delay only some: odd or even
   warps, the first or the rest, every other warpgroup, or every other pair. */
static const char *const masks[] = {"0xaaaaaaaa", "0x55555555", "0x1",       "0xfffffffe",
                                    "0x0f0f0f0f", "0xf0f0f0f0", "0x33333333"};

struct stress {
    const struct arguments *args;
    struct trials trials;
    struct reduction reduction;
    struct buffer command; /* quoted for a shell */
    int64_t runs;
    uint32_t first_seed;
    bool is_held[KNOB_COUNT];  /* the user has chosen its value */
    struct messages unchecked; /* by the first run that left anything so */
};

static const char *value_for_run(enum knob knob, uint32_t run)
{
    size_t count = 1;
    while (knobs[knob].values[count])
        count++;
    return knobs[knob].values[run % count];
}

/* What the user has set stays, and so does whatever would clash with it. */
static void hold_chosen_knobs(struct stress *stress)
{
    for (enum knob knob = 0; knob < KNOB_COUNT; knob++)
        stress->is_held[knob] = setting_getenv(knobs[knob].variable) != NULL;
    stress->is_held[KNOB_MASK] |= setting_getenv("CUTRACER_DELAY_WARPGROUP_ID") != NULL;
    stress->is_held[KNOB_MODE] |= stress->is_held[KNOB_MASK];
    stress->is_held[KNOB_MASK] = stress->is_held[KNOB_MODE];

    const char *seed = setting_getenv("CUTRACER_DELAY_SEED");
    int64_t given = seed ? strtoll(seed, NULL, 10) : DELAY_UNSET;
    stress->first_seed = given >= 0 ? (uint32_t)given : delay_fresh_seed();
}

static bool turn_knobs(const struct stress *stress, uint32_t run, struct error *err)
{
    bool is_fixed = strcmp(value_for_run(KNOB_MODE, run), "fixed") == 0;
    for (enum knob knob = 0; knob < KNOB_COUNT; knob++) {
        const char *value = knob != KNOB_MASK ? value_for_run(knob, run)
                            : is_fixed        ? masks[run % COUNT_OF(masks)]
                                              : "";
        if (!stress->is_held[knob] && !environment_set(knobs[knob].variable, value, err))
            return false;
    }
    return environment_set_number("CUTRACER_DELAY_SEED", stress->first_seed + run, err);
}

/* As the option of `cutracer trace` that gives the variable its present value. */
static void append_option(const char *variable, struct buffer *line)
{
    const char *value = setting_getenv(variable);
    if (!value)
        return;
    buffer_printf(line, " --%s ", setting_find(variable)->flag);
    shell_quote(value, line);
}

static void print_run(const struct stress *stress, uint32_t run, struct run_result result)
{
    struct buffer options = {0};
    for (enum knob knob = 0; knob < KNOB_COUNT; knob++)
        append_option(knobs[knob].variable, &options);
    append_option("CUTRACER_DELAY_SEED", &options);
    printf("Run %u of %" PRId64 ",%s: %s\n", run + 1, stress->runs, buffer_string(&options),
           run_exited_with(result, 0) ? "passed" : run_describe(result).text);
    buffer_free(&options);
}

static void print_replay(struct stress *stress, const char *path)
{
    struct buffer line = {0};
    append_option("KERNEL_FILTERS", &line);
    append_option("CUTRACER_DELAY_NS", &line);
    for (size_t i = 0; i < DELAY_NOTED_VARIABLES; i++)
        append_option(delay_noted_variables[i], &line);
    buffer_puts(&line, " --delay-load-path ");
    shell_quote(path, &line);
    printf("\nTo make it fail again:\n  cutracer trace -a random_delay%s -- %s\n",
           buffer_string(&line), buffer_string(&stress->command));
    buffer_free(&line);
}

static bool check_plain_run(struct stress *stress, struct error *err)
{
    char *library = strdup(setting_getenv(INJECTION_VARIABLE));
    struct run_result result = {RUN_EXITED, EXIT_ERROR};
    bool ok = library ? unsetenv(INJECTION_VARIABLE) == 0 : fail_memory(err);
    for (int i = 0; ok && i < PLAIN_RUNS && !run_exited_with(result, 0); i++)
        ok = trials_run(&stress->trials, &result, err);
    ok = ok && environment_set(INJECTION_VARIABLE, library, err);
    free(library);
    if (ok && !run_exited_with(result, 0)) {
        trials_show_output(&stress->trials);
        return fail(err, "the command failed %d times without any delay; the last time it %s",
                    PLAIN_RUNS, run_describe(result).text);
    }
    if (ok)
        puts("Without delays: passed");
    return ok;
}

static bool keep_delays(struct stress *stress, struct error *err)
{
    const char *path = stress->reduction.config_path;
    struct delay_file file;
    bool ok = delay_file_read(stress->trials.delay_path.data, DELAY_FILE_USABLE, &file, err) &&
              file_make_parents(path, err) && delay_file_write(&file, path, err);
    delay_file_free(&file);
    if (ok)
        printf("Its delays are in %s\n", path);
    return ok;
}

static int report_failure(struct stress *stress, struct error *err)
{
    const struct reduction *reduction = &stress->reduction;
    if (!keep_delays(stress, err))
        return EXIT_ERROR;
    bool reduces = argument_given(stress->args, "reduce");
    if (reduces)
        putchar('\n');
    bool is_reduced = reduces && reduction_run(reduction, &stress->trials, err);
    print_replay(stress, is_reduced ? reduction->minimal_path : reduction->config_path);
    return EXIT_FOUND;
}

/* The runs go on, since the kernels that were delayed may yet fail. */
static bool note_unchecked(struct stress *stress, struct error *err)
{
    if (stress->unchecked.count > 0)
        return true;
    bool ok = trials_list_unchecked(&stress->unchecked, err);
    if (stress->unchecked.count > 0)
        trials_show_output(&stress->trials);
    return ok;
}

static int report_passes(const struct stress *stress, struct error *err)
{
    printf("The command passed all %" PRId64 " runs\n", stress->runs);
    if (stress->unchecked.count == 0)
        return EXIT_OK;
    struct buffer lines = {0};
    messages_append_text(&stress->unchecked, SHOWN_OMISSIONS, &lines);
    printf("Not checked:\n%s", buffer_string(&lines));
    buffer_free(&lines);
    error_set(err, "not all that was asked for was delayed; choose the kernels with -k");
    return EXIT_ERROR;
}

static int run_until_failure(struct stress *stress, struct error *err)
{
    struct trials *trials = &stress->trials;
    for (uint32_t run = 0; run < stress->runs; run++) {
        struct run_result result;
        unlink(trials->delay_path.data);
        if (!turn_knobs(stress, run, err) || !trials_run(trials, &result, err))
            return EXIT_ERROR;
        print_run(stress, run, result);

        bool has_points = access(trials->delay_path.data, F_OK) == 0;
        if (has_points && run_exited_with(result, 0)) {
            if (!note_unchecked(stress, err))
                return EXIT_ERROR;
            continue;
        }
        trials_show_output(trials);
        if (has_points)
            return report_failure(stress, err);
        error_set(err, "nothing was delayed: the command launched no kernel that is selected and "
                       "can be rewritten");
        return EXIT_ERROR;
    }
    return report_passes(stress, err);
}

static int start(struct stress *stress, struct error *err)
{
    const struct arguments *args = stress->args;
    struct reduction *reduction = &stress->reduction;
    if (!argument_integer(args, "runs", 1, INT_MAX, &stress->runs, err) ||
        !reduction_init(reduction, args, err))
        return EXIT_USAGE;
    for (char **word = args->operands; *word; word++) {
        shell_quote(*word, &stress->command);
        buffer_puts(&stress->command, word[1] ? " " : "");
    }
    reduction->config_path = argument_text(args, "output");
    reduction->report_path = argument_text(args, "report");
    reduction->command = buffer_string(&stress->command);
    reduction->race_is_failure = true;
    if (!guard_words(reduction->config_path, args->operands, err) ||
        !reduction_guard(reduction, args->operands, err))
        return EXIT_USAGE;

    struct trials *trials = &stress->trials;
    int status = trials_open(trials, args, args->operands, err);
    if (status != EXIT_OK)
        return status;
    hold_chosen_knobs(stress);
    bool ok = turn_knobs(stress, 0, err) && trials_dump_cubins(trials, false, err) &&
              check_plain_run(stress, err) &&
              environment_set("CUTRACER_DELAY_DUMP_PATH", trials->delay_path.data, err);
    return ok ? run_until_failure(stress, err) : EXIT_ERROR;
}

static int run_stress(const struct arguments *args, struct error *err)
{
    struct stress stress = {.args = args};
    int status = start(&stress, err);
    trials_close(&stress.trials);
    buffer_free(&stress.command);
    messages_free(&stress.unchecked);
    return status;
}

static const struct flag flags[] = {
    {"runs", 'n', .value = "N", .fallback = "60", .help = "Give up after N runs with delays"},
    {"output", 'o', .value = "FILE", .fallback = "stress_config.json", .is_output = true,
     .help = "Where to keep the delays of the run that fails"},
    {"reduce", 'r', .help = "Go on to find the points that the failure needs, and their lines"},
    REDUCTION_FLAGS("bisect"),
    {"report", .value = "FILE", .fallback = USUAL_REPORT_PATH, .is_output = true,
     .help = "Where to write the reduction's report"},
    {"delay-ns", .value = "N", .help = "Always this longest delay, in nanoseconds"},
    {"delay-mode", .value = "MODE", .choices = delay_mode_names, .help = "Always this mode"},
    {"delay-enable-prob", .value = "P", .help = "Always this chance that a point is on"},
    {"delay-patterns", .value = "TEXTS", .help = "The instructions to delay, as in `trace`"},
    {"delay-seed", .value = "N", .help = "The seed of the first run; each next one adds 1"},
    TRIAL_FLAGS,
    {0},
};

const struct command stress_command = {
    .name = "stress",
    .summary = "Run a test under varied delays until a race makes it fail",
    .description = "The command must pass without delays. It fails if it exits with any status "
                   "but 0, is killed or times out. The runs differ in their seed, and in the "
                   "length, mode and share of their delays.\n"
                   "The exit status is 0 if every run passed, 3 if one failed, and 1 if "
                   "a kernel that was asked for was not delayed.",
    .examples =
        (const struct example[]){
            {"Go from a flaky test to the source lines that it depends on",
             "cutracer stress --reduce -k attention -- pytest -x test_attention.py"},
            {0},
        },
    .flags = flags,
    .operands = "-- COMMAND...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .flags_come_first = true,
    .run = run_stress,
};
