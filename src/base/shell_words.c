#include "base/shell_words.h"

#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%"

/* Copies the word at `*from`, without its quotes, to `*to`, and moves both past it. */
static bool take_word(const char **from, char **to, struct error *err)
{
    char quote = 0;
    const char *at = *from;
    for (; *at && (quote || !strchr(BLANKS, *at)); at++) {
        if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\$`", at[1]))))
            *(*to)++ = *++at;
        else if (*at == quote)
            quote = 0;
        else if (!quote && (*at == '\'' || *at == '"'))
            quote = *at;
        else
            *(*to)++ = *at;
    }
    *(*to)++ = '\0';
    *from = at;
    return !quote || fail(err, "a %c is never closed", quote);
}

bool shell_split(const char *line, struct shell_words *split, struct error *err)
{
    size_t length = strlen(line);
    *split = (struct shell_words){calloc(length + 1, sizeof *split->words), malloc(length + 1)};
    if (!split->words || !split->text)
        return fail_memory(err);

    char *to = split->text;
    for (char **word = split->words; *(line += strspn(line, BLANKS)); word++) {
        *word = to;
        if (!take_word(&line, &to, err))
            return false;
    }
    return split->words[0] || fail(err, "it is empty");
}

void shell_words_free(struct shell_words *split)
{
    free(split->words);
    free(split->text);
}

void shell_quote(const char *word, struct buffer *line)
{
    if (*word && word[strspn(word, PLAIN)] == '\0') {
        buffer_puts(line, word);
        return;
    }
    buffer_putc(line, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            buffer_puts(line, "'\\''");
        else
            buffer_putc(line, *word);
    }
    buffer_putc(line, '\'');
}
