/* A subcommand is one file that defines a `struct command`, and one row in main.c.
 *
 * Parsing, --help, the man page and shell completion all derive from that description. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

enum exit_status {
    EXIT_OK = 0,
    EXIT_ERROR = 1,
    EXIT_USAGE = 2, /* bad usage, or a missing input file */
    /* As a shell reports them. */
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_AFTER_SIGNAL = 128,
};

/* For `return fail_usage(err, ...)`, as `fail` is for functions that return bool. */
#define fail_usage(err, ...) (error_set(err, __VA_ARGS__), EXIT_USAGE)

#define ANY_NUMBER INT_MAX

struct flag {
    const char *name;           /* without the dashes */
    char letter;                /* 0 for none */
    const char *alias;          /* a second long name, or NULL */
    const char *value;          /* what help calls the value, such as "FILE"; NULL for a switch */
    const char *const *choices; /* the only values accepted, ending with NULL; NULL for any */
    const char *const *suggestions; /* for a shell to offer, where `run` checks the value */
    const char *fallback;           /* the default value, or NULL */
    bool repeatable;                /* every use counts, not only the last: see argument_each */
    bool required;
    bool is_input;  /* the value names a file that must exist */
    bool is_output; /* it names a file to write, which must not be an input */
    const char *help;
};

/* clang-format off */
#define OUTPUT_FLAG(what) \
    {"output", 'o', .value = (what), .is_output = true, \
     .help = "Write here, not to standard output"}
#define TEXT_OR_JSON_FLAG \
    {"format", 'f', .value = "FORMAT", .choices = (const char *const[]){"text", "json", NULL}, \
     .fallback = "text", .help = "Layout"}
/* clang-format on */

struct example {
    const char *what;
    const char *command;
};

struct arguments;

/* Every list here ends with an entry of zeros, and may be NULL. */
struct command {
    const char *name;
    const char *alias;       /* a second name, or NULL */
    const char *summary;     /* one line, without a full stop */
    const char *description; /* paragraphs, parted by "\n"; help wraps them */
    const struct example *examples;

    const struct flag *flags;
    const struct flag *(*make_flags)(void); /* in place of `flags`, for a list made at run time */

    const char *operands; /* as the usage line shows them, such as "FILE..." */
    int min_operands;
    int max_operands;
    bool operands_are_inputs; /* each must exist, or be "-" */
    bool flags_come_first;    /* everything from the first operand on is an operand */

    /* A command has either subcommands or `run`, which returns the exit status. If it leaves a
       message in `err`, main prints that. */
    const struct command *const *subcommands;
    int (*run)(const struct arguments *args, struct error *err);
};

/* The members of a command that reads just one file. */
#define ONE_INPUT(what)                                                                            \
    .operands = (what), .min_operands = 1, .max_operands = 1, .operands_are_inputs = true

/* And of one that reads one or more. */
#define INPUTS(what)                                                                               \
    .operands = (what), .min_operands = 1, .max_operands = ANY_NUMBER, .operands_are_inputs = true

struct flag_use {
    const struct flag *flag;
    const char *value; /* NULL for a switch */
};

struct arguments {
    const struct command *command;
    const struct flag *flags;
    struct flag_use *uses; /* in the order typed */
    int use_count;
    char **operands; /* ends with NULL */
    int operand_count;
    bool wants_help;
};

extern const struct command root_command;

const struct flag *command_flags(const struct command *command);

/* Parses the words that follow the command's name. The result points into them. */
bool arguments_parse(const struct command *command, char **words, struct arguments *args,
                     struct error *err);
void arguments_free(struct arguments *args);

/* In all of these, `name` is the long name of one of the command's flags. */
bool argument_given(const struct arguments *args, const char *name);

/* The last value given, else the fallback, else NULL. */
const char *argument_text(const struct arguments *args, const char *name);

/* Each value in turn, then NULL. Start with `*position` at 0. */
const char *argument_each(const struct arguments *args, const char *name, int *position);

/* The value's position among the flag's choices, or -1 if there is no value. */
int argument_choice(const struct arguments *args, const char *name);

/* Leaves `*number` alone if there is no value. */
bool argument_integer(const struct arguments *args, const char *name, int64_t min, int64_t max,
                      int64_t *number, struct error *err);

/* The value of --top, a flag with a fallback, for which 0 means no limit. */
bool argument_top(const struct arguments *args, size_t *top, struct error *err);
