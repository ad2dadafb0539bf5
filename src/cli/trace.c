/* `cutracer trace`: turns flags into the library's variables, then becomes the program. */
#include "base/settings.h"
#include "cli/command.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define INJECTION_VARIABLE "CUDA_INJECTION64_PATH"
#define LIBRARY "lib/cutracer.so"
#define RULE "============================================================\n"

enum {
    MAX_FLAGS = 96,
    /* As a shell reports them. */
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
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

static bool set_variable(const char *variable, const char *value, struct error *err)
{
    return setenv(variable, value, true) == 0 || fail_memory(err);
}

/* The program may change its working directory before it starts CUDA. */
static bool set_absolute(const char *variable, const char *path, struct error *err)
{
    if (path[0] == '/')
        return set_variable(variable, path, err);
    char folder[PATH_MAX];
    if (!getcwd(folder, sizeof folder))
        return fail(err, "the working directory: %s", strerror(errno));

    struct buffer absolute = {0};
    buffer_printf(&absolute, "%s/%s", folder, path);
    bool ok =
        absolute.failed ? fail_memory(err) : set_variable(variable, buffer_string(&absolute), err);
    buffer_free(&absolute);
    return ok;
}

static bool apply_flag(const struct flag_use *use, struct error *err)
{
    const struct setting *setting = setting_of_flag[use->flag - flags];
    if (!setting)
        return true;
    if (setting->type == SETTING_SWITCH)
        return set_variable(setting->variable, use->flag->name == setting->flag ? "1" : "0", err);

    struct config scratch;
    if (!setting_parse(setting, use->value, &scratch, err))
        return fail_at(err, "--%s", setting->flag);
    if (setting->type == SETTING_PATH)
        return set_absolute(setting->variable, use->value, err);
    return set_variable(setting->variable, use->value, err);
}

static bool find_library(char found[PATH_MAX], struct error *err)
{
    char program[PATH_MAX];
    char beside[PATH_MAX + sizeof "/../" LIBRARY] = LIBRARY;
    if (realpath("/proc/self/exe", program)) {
        int folder_length = (int)(strrchr(program, '/') - program);
        snprintf(beside, sizeof beside, "%.*s/../" LIBRARY, folder_length, program);
    }
    return realpath(beside, found) || realpath(LIBRARY, found) ||
           fail(err, "found neither %s nor ./" LIBRARY "; run `make`, or give --cutracer-so",
                beside);
}

static bool choose_library(const char *given, struct error *err)
{
    if (given)
        return set_absolute(INJECTION_VARIABLE, given, err);
    if (setting_getenv(INJECTION_VARIABLE))
        return fail(err,
                    INJECTION_VARIABLE " is already set, to %s; unset it, or give --cutracer-so",
                    getenv(INJECTION_VARIABLE));
    char found[PATH_MAX];
    return find_library(found, err) && set_variable(INJECTION_VARIABLE, found, err);
}

/* The library would find the same, but only once the program has come as far as CUDA. */
static bool check_settings(void)
{
    struct config config;
    struct buffer unused = {0};
    struct error err;
    bool ok = config_load(&config, &unused, &unused, &err);
    if (!ok)
        fprintf(stderr, "FATAL: %s\n", err.message);
    config_free(&config);
    buffer_free(&unused);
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
    if (!check_settings() || !choose_library(argument_text(args, "cutracer-so"), err))
        return EXIT_ERROR;

    print_banner(args->operands);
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
