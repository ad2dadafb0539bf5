#include "base/leftovers.h"
#include "cli/help.h"
#include "cli/output_guard.h"
#include "cli/stdio_guard.h"
#include "config/settings.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* In the order that help lists them. Each `name` stands for `name_command`. */
#define COMMANDS(X)                                                                                \
    X(check)                                                                                       \
    X(trace)                                                                                       \
    X(report)                                                                                      \
    X(rewrite)                                                                                     \
    X(query)                                                                                       \
    X(analyze)                                                                                     \
    X(validate)                                                                                    \
    X(compare)                                                                                     \
    X(reduce)                                                                                      \
    X(stress)                                                                                      \
    X(convert)                                                                                     \
    X(ipc)                                                                                         \
    X(sass)                                                                                        \
    X(timeline)                                                                                    \
    X(vliw)                                                                                        \
    X(watch)                                                                                       \
    X(doctor)                                                                                      \
    X(completion)                                                                                  \
    X(man)

#define DECLARE_COMMAND(name) extern const struct command name##_command;
#define LIST_COMMAND(name) &name##_command,

COMMANDS(DECLARE_COMMAND)

const struct command root_command = {
    .name = "cutracer",
    .summary = "Trace GPU kernels instruction by instruction, and read the traces",
    .flags = (const struct flag[]){{.name = "version", .help = "Show the version"}, {0}},
    .subcommands = (const struct command *const[]){COMMANDS(LIST_COMMAND) NULL},
};

static int dispatch(const struct command *command, struct buffer *path, char **words);

/* A reader that left early, as `head` does, is no error, even if SIGPIPE is ignored. */
static bool reader_has_left(void)
{
    struct pollfd output = {.fd = STDOUT_FILENO};
    return ferror(stdout) && poll(&output, 1, 0) == 1 && output.revents & (POLLERR | POLLHUP);
}

static bool is_called(const struct command *command, const char *typed)
{
    return names_match(command->name, span_of(typed)) ||
           (command->alias && names_match(command->alias, span_of(typed)));
}

static int run_subcommand(const struct command *command, struct buffer *path,
                          const struct arguments *args, struct error *err)
{
    if (command == &root_command && argument_given(args, "version")) {
        printf("cutracer, version %s\n", CUTRACER_VERSION);
        return EXIT_OK;
    }
    if (args->operand_count == 0) {
        help_print(stderr, command, buffer_string(path));
        return EXIT_USAGE;
    }
    for (const struct command *const *child = command->subcommands; *child; child++) {
        if (is_called(*child, args->operands[0])) {
            buffer_printf(path, " %s", (*child)->name);
            return dispatch(*child, path, args->operands + 1);
        }
    }
    return fail_usage(err, "no such command: %s", args->operands[0]);
}

static int dispatch(const struct command *command, struct buffer *path, char **words)
{
    struct error err = {0};
    struct arguments args;
    int status = EXIT_OK;
    if (!arguments_parse(command, words, &args, &err))
        status = EXIT_USAGE;
    else if (args.wants_help)
        help_print(stdout, command, buffer_string(path));
    else if (command->run)
        status = guard_outputs(&args, &err) ? command->run(&args, &err) : EXIT_USAGE;
    else
        status = run_subcommand(command, path, &args, &err);
    arguments_free(&args);

    if (status == EXIT_OK || err.message[0] == '\0')
        return status;
    if (reader_has_left())
        return EXIT_OK;
    fflush(stdout);
    if (status == EXIT_USAGE) {
        help_print_usage(stderr, command, buffer_string(path));
        fprintf(stderr, "Try '%s --help' for help.\n\n", buffer_string(path));
    }
    fprintf(stderr, "Error: %s\n", err.message);
    return status;
}

/* glibc sets 64 MiB of addresses aside for each thread, which would use up a `ulimit -v`. */
static void spare_address_space(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        mallopt(M_ARENA_MAX, 1);
}

int main(int argc, char **argv)
{
    spare_address_space();
    leftovers_watch();
    if (!stdio_guard_start()) {
        fputs("Error: out of memory\n", stderr);
        return EXIT_ERROR;
    }
    struct buffer path = {0};
    buffer_puts(&path, root_command.name);
    int status = dispatch(&root_command, &path, argv + (argc > 0));
    buffer_free(&path);

    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_OK && !reader_has_left()) {
        fprintf(stderr, "Error: standard output: %s\n", strerror(errno));
        return EXIT_ERROR;
    }
    return status;
}
