#include "run/program_name.h"

#include "base/file.h"
#include "base/span.h"

static bool is_python_module(const char *word)
{
    return word && !word[strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                      "0123456789_.")];
}

size_t program_name_words(const char *const *words, const char *named[MAX_NAMING_WORDS])
{
    named[0] = *words++;
    struct span program = span_of(basename(named[0]));
    bool is_python = span_take(&program, "python");
    if (!is_python && !span_is(program, "sh") && !span_is(program, "bash"))
        return 1;

    for (; *words && (*words)[0] == '-'; words++) {
        const char *option = *words;
        if (is_python && strcmp(option, "-m") == 0 && is_python_module(words[1])) {
            named[1] = option;
            named[2] = words[1];
            return 3;
        }
        /* After code, a module or standard input, the words are that program's own. */
        if (!option[1] || strpbrk(option, "cms"))
            return 1;
        if (words[1] && (strcmp(option, "-W") == 0 || strcmp(option, "-X") == 0))
            words++;
    }
    named[1] = *words;
    return *words && (span_ends_with(span_of(*words), ".py") || file_is_regular(*words)) ? 2 : 1;
}
