/* The quoting rules of a POSIX shell, with none of its expansions. */
#pragma once

#include "base/buffer.h"

struct shell_words {
    char **words; /* ends with NULL */
    char *text;
};

/* Free the result even if this fails. */
bool shell_split(const char *line, struct shell_words *split, struct error *err);
void shell_words_free(struct shell_words *split);

/* Appends the word so that a shell reads it back unchanged. */
void shell_quote(const char *word, struct buffer *line);
