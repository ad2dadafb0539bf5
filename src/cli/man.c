#include "cli/help.h"

static void print_roff(const char *text)
{
    fputs("\\&", stdout);
    for (; *text; text++) {
        if (*text == '\n')
            fputs("\n.PP\n\\&", stdout);
        else if (*text == '\\')
            fputs("\\e", stdout);
        else if (*text == '-')
            fputs("\\-", stdout);
        else if (*text == '\'')
            fputs("\\(aq", stdout);
        else
            putchar(*text);
    }
    putchar('\n');
}

static void print_flag(const struct flag *flag)
{
    struct buffer text = {0};
    help_spell_flag(flag, &text);
    puts(".TP\n.B");
    print_roff(buffer_string(&text));

    text.size = 0;
    help_explain_flag(flag, &text);
    print_roff(buffer_string(&text));
    buffer_free(&text);
}

static void print_command(const struct command *command, const char *path)
{
    printf(".SS %s [OPTIONS] %s\n%s.\n", path, help_operands(command), command->summary);
    if (command->description) {
        puts(".PP");
        print_roff(command->description);
    }
    for (const struct flag *flag = command_flags(command); flag->name; flag++)
        print_flag(flag);
    for (const struct example *example = command->examples; example && example->what; example++) {
        printf(".PP\n%s:\n.RS\n.EX\n", example->what);
        print_roff(example->command);
        puts(".EE\n.RE");
    }
}

static int run(const struct arguments *args, struct error *err)
{
    (void)args;
    (void)err;
    printf(".TH CUTRACER 1 \"\" \"cutracer %s\"\n", CUTRACER_VERSION);
    printf(".SH NAME\ncutracer \\- %s\n.SH COMMANDS\n", root_command.summary);
    help_each_command(print_command);
    puts(".SH EXIT STATUS\n0 on success, 2 for bad usage or a missing input file, 1 otherwise.");
    return EXIT_OK;
}

const struct command man_command = {
    .name = "man",
    .summary = "Print the manual page",
    .examples = (const struct example[]){{"Read it", "cutracer man | man -l -"}, {0}},
    .run = run,
};
