/* `cutracer trace`: turns flags into the library's variables, then becomes the program. */
#include "cli/command.h"
#include "cli/environment.h"
#include "run/job.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define RULE "============================================================\n"

enum {
    MAX_FLAGS = 96,
};

static struct flag flags[MAX_FLAGS];
static struct buffer flag_help[MAX_FLAGS];
static char negative_names[MAX_FLAGS][64];
static const struct setting *setting_of_flag[MAX_FLAGS];

static void describe_flag(size_t at, const struct setting *setting)
{
    struct buffer *help = &flag_help[at];
    buffer_puts(help, setting->help);
    if (setting->names) {
        buffer_puts(help, setting->type == SETTING_SET ? ", any of: " : ": ");
        setting_list_names(setting, "", help);
    }
    if (setting->fallback)
        buffer_printf(help, " (default: %s)", setting->fallback);
    buffer_printf(help, " [%s]", setting->variable);

    /* No fallback: a flag that is not given must leave an inherited variable alone. */
    setting_of_flag[at] = setting;
    flags[at] = (struct flag){
        .name = setting->flag,
        .letter = setting->letter,
        .alias = setting->alias,
        .value = setting->value,
        .suggestions = setting->names,
        .help = buffer_string(help),
    };
}

static void describe_negative_flag(size_t at, const struct setting *setting)
{
    snprintf(negative_names[at], sizeof negative_names[at], "no-%s", setting->flag);
    buffer_printf(&flag_help[at], "The opposite of --%s", setting->flag);
    setting_of_flag[at] = setting;
    flags[at] = (struct flag){.name = negative_names[at], .help = buffer_string(&flag_help[at])};
}

static const struct flag *make_flags(void)
{
    if (flags[0].name)
        return flags;
    size_t count = 0;
    for (const struct setting *setting = settings; setting->variable; setting++) {
        describe_flag(count++, setting);
        if (setting->type == SETTING_SWITCH)
            describe_negative_flag(count++, setting);
    }
    flags[count] = (struct flag){
        .name = "cutracer-so",
        .value = "FILE",
        .is_input = true,
        .help = "The library to inject, in place of the one installed with this program",
    };
    return flags;
}

static bool apply_flag(const struct flag_use *use, struct error *err)
{
    const struct setting *setting = setting_of_flag[use->flag - flags];
    if (!setting)
        return true;
    if (setting->type == SETTING_SWITCH)
        return environment_set(setting->variable, use->flag->name == setting->flag ? "1" : "0",
                               err);

    return environment_apply(setting, use->value, err) || fail_at(err, "--%s", setting->flag);
}

static bool check_settings(void)
{
    struct error err;
    bool ok = environment_check(&err);
    if (!ok)
        fprintf(stderr, "FATAL: %s\n", err.message);
    return ok;
}

static void print_variable(const char *variable)
{
    const char *value = setting_getenv(variable);
    if (value)
        fprintf(stderr, "  %s = %s\n", variable, value);
}

/* On stderr, as stdout belongs to the program. */
static void print_banner(char *const *words)
{
    fputs(RULE "CUTracer Configuration:\n", stderr);
    print_variable(INJECTION_VARIABLE);
    for (const struct setting *setting = settings; setting->variable; setting++)
        print_variable(setting->variable);
    fputs(RULE "Running:", stderr);
    for (; *words; words++)
        fprintf(stderr, " %s", *words);
    fputs("\n" RULE, stderr);
}

static int run_trace(const struct arguments *args, struct error *err)
{
    for (int i = 0; i < args->use_count; i++) {
        if (!apply_flag(&args->uses[i], err))
            return EXIT_USAGE;
    }
    if (!check_settings() || !environment_inject(argument_text(args, "cutracer-so"), err))
        return EXIT_ERROR;

    if (!setting_getenv(RUN_VARIABLE) && !environment_begin_run(err))
        return EXIT_ERROR;

    print_banner(args->operands);
    environment_clear_earlier_run(true);
    execvp(args->operands[0], args->operands);
    int cause = errno;
    error_set(err, "cannot run %s: %s", args->operands[0], strerror(cause));
    return cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

const struct command trace_command = {
    .name = "trace",
    .summary = "Run a program and trace its GPU kernels",
    .description = "Each option sets the environment variable shown in brackets; without the "
                   "option, an inherited value counts. The command runs with no shell in between, "
                   "so its signals and its exit status are its own.",
    .examples =
        (const struct example[]){
            {"Record every instruction of the kernels with 'gemm' in their name",
             "cutracer trace -i opcode_only -k gemm -o traces -- python train.py"},
            {"Record the registers of one thread block of launch 500",
             "cutracer trace -i reg_trace --launches 500 --ctas 0 -- ./app"},
            {0},
        },
    .make_flags = make_flags,
    .operands = "-- COMMAND...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .flags_come_first = true,
    .run = run_trace,
};
