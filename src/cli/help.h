#pragma once

#include "base/buffer.h"
#include "cli/command.h"

#include <stdio.h>

/* `path` is the words that lead to the command, such as "cutracer analyze". */
void help_print_usage(FILE *out, const struct command *command, const char *path);
void help_print(FILE *out, const struct command *command, const char *path);

/* What follows the path on the usage line. */
const char *help_operands(const struct command *command);

/* Appends "-o, --output FILE". */
void help_spell_flag(const struct flag *flag, struct buffer *out);

/* Appends the flag's help, with its choices and its default. */
void help_explain_flag(const struct flag *flag, struct buffer *out);

/* Calls `visit` for the root command and every command below it, parents first. */
void help_each_command(void (*visit)(const struct command *command, const char *path));
