#include "cli/help.h"

#include <string.h>

enum {
    PAGE_WIDTH = 80,
    TEXT_INDENT = 2,
    MEANING_INDENT = 30,
};

/* Prints text from column `indent`, where the cursor already is. */
static void print_wrapped(FILE *out, const char *text, int indent)
{
    int column = indent;
    while (*text) {
        int length = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + length > PAGE_WIDTH)
            column = fprintf(out, "\n%*s", indent, "") - 1;
        column += fprintf(out, "%s%.*s", column > indent ? " " : "", length, text);
        text += length;
        if (*text == '\n')
            column = fprintf(out, "\n\n%*s", indent, "") - 2;
        text += *text != '\0';
    }
    fputc('\n', out);
}

static void print_entry(FILE *out, const char *term, const char *meaning)
{
    int column = fprintf(out, "%*s%s", TEXT_INDENT, "", term);
    if (column + 2 > MEANING_INDENT) {
        fputc('\n', out);
        column = 0;
    }
    fprintf(out, "%*s", MEANING_INDENT - column, "");
    print_wrapped(out, meaning, MEANING_INDENT);
}

void help_spell_flag(const struct flag *flag, struct buffer *out)
{
    if (flag->letter)
        buffer_printf(out, "-%c, ", flag->letter);
    buffer_printf(out, "--%s", flag->name);
    if (flag->alias)
        buffer_printf(out, ", --%s", flag->alias);
    if (flag->value)
        buffer_printf(out, " %s", flag->value);
}

void help_explain_flag(const struct flag *flag, struct buffer *out)
{
    buffer_puts(out, flag->help);
    for (int i = 0; flag->choices && flag->choices[i]; i++)
        buffer_printf(out, "%s%s", i == 0 ? ": " : ", ", flag->choices[i]);
    if (flag->fallback)
        buffer_printf(out, " (default: %s)", flag->fallback);
    if (flag->repeatable)
        buffer_puts(out, " (repeatable)");
    if (flag->required)
        buffer_puts(out, " (required)");
}

static void print_flags(FILE *out, const struct command *command)
{
    fputs("\nOptions:\n", out);
    for (const struct flag *flag = command_flags(command); flag->name; flag++) {
        struct buffer term = {0};
        struct buffer meaning = {0};
        help_spell_flag(flag, &term);
        help_explain_flag(flag, &meaning);
        print_entry(out, buffer_string(&term), buffer_string(&meaning));
        buffer_free(&term);
        buffer_free(&meaning);
    }
    print_entry(out, "-h, --help", "Show this help");
}

const char *help_operands(const struct command *command)
{
    if (command->subcommands)
        return "COMMAND ...";
    return command->operands ? command->operands : "";
}

void help_print_usage(FILE *out, const struct command *command, const char *path)
{
    const char *operands = help_operands(command);
    fprintf(out, "Usage: %s [OPTIONS]%s%s\n", path, *operands ? " " : "", operands);
}

void help_print(FILE *out, const struct command *command, const char *path)
{
    help_print_usage(out, command, path);
    fprintf(out, "\n%*s%s.\n", TEXT_INDENT, "", command->summary);
    if (command->description) {
        fprintf(out, "\n%*s", TEXT_INDENT, "");
        print_wrapped(out, command->description, TEXT_INDENT);
    }
    print_flags(out, command);

    if (command->subcommands) {
        fputs("\nCommands:\n", out);
        for (const struct command *const *child = command->subcommands; *child; child++)
            print_entry(out, (*child)->name, (*child)->summary);
    }
    if (command->examples) {
        fputs("\nExamples:\n", out);
        for (const struct example *example = command->examples; example->what; example++)
            fprintf(out, "  # %s\n  %s\n", example->what, example->command);
    }
}

static void visit_from(const struct command *command, const char *path,
                       void (*visit)(const struct command *command, const char *path))
{
    visit(command, path);
    for (const struct command *const *child = command->subcommands; child && *child; child++) {
        char child_path[PAGE_WIDTH];
        snprintf(child_path, sizeof child_path, "%s %s", path, (*child)->name);
        visit_from(*child, child_path, visit);
    }
}

void help_each_command(void (*visit)(const struct command *command, const char *path))
{
    visit_from(&root_command, root_command.name, visit);
}
