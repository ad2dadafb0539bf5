/* Parses the input's lines as the words of a command line. */
#include "cli/arguments.c" // NOLINT(bugprone-suspicious-include): the program is no library

enum {
    MAX_WORDS = 32,
};

static const struct flag flags[] = {
    {"all", 'a', .help = ""},
    {"top", 'n', .alias = "head", .value = "N", .fallback = "1"},
    {"filter", 'f', .value = "EXPR", .repeatable = true},
    {"format", .value = "FORMAT", .choices = (const char *const[]){"csv", "json", NULL}},
    {0},
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    char *words[MAX_WORDS + 1] = {0};
    char *rest = text;
    for (size_t i = 0; rest && i < MAX_WORDS; i++)
        words[i] = strsep(&rest, "\n");

    struct command command = {
        .flags = flags,
        .operands = "FILE",
        .max_operands = 2,
        .flags_come_first = size % 2,
    };
    struct arguments args;
    struct error err;
    size_t top;
    if (arguments_parse(&command, words, &args, &err)) {
        argument_top(&args, &top, &err);
        if (argument_given(&args, "format") && argument_choice(&args, "format") < 0)
            abort();
    }
    arguments_free(&args);
    free(text);
    return 0;
}
