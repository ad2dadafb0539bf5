/* No command writes over what it reads. Files are compared, not the spellings of their paths. */
#pragma once

#include "cli/command.h"

/* Checks standard output and the flags with `is_output`, before the command runs. */
bool guard_outputs(const struct arguments *args, struct error *err);

/* The same for an output whose path the command works out itself. It may be NULL or "-". */
bool guard_output(const struct arguments *args, const char *path, struct error *err);

/* Fails if the output is one of these files, such as the words of a command to run. */
bool guard_words(const char *path, char *const *words, struct error *err);

/* Fails if two outputs are one file. */
bool guard_pair(const char *path, const char *other, struct error *err);
