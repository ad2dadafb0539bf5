/* Not getopt_long: it accepts abbreviations, which a flag added later would break. */
#include "cli/command.h"

#include "base/buffer.h"
#include "base/file.h"
#include "config/settings.h"
#include "run/finishers.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const struct flag *command_flags(const struct command *command)
{
    static const struct flag none[] = {{0}};
    if (command->make_flags)
        return command->make_flags();
    return command->flags ? command->flags : none;
}

static const struct flag *find_name(const struct flag *flags, struct span name)
{
    for (const struct flag *flag = flags; flag->name; flag++) {
        if (span_is(name, flag->name) || (flag->alias && span_is(name, flag->alias)))
            return flag;
    }
    return NULL;
}

static const struct flag *find_letter(const struct flag *flags, char letter)
{
    for (const struct flag *flag = flags; flag->name; flag++) {
        if (flag->letter == letter)
            return flag;
    }
    return NULL;
}

static bool refuse_choice(const struct flag *flag, const char *value, struct error *err)
{
    struct buffer list = {0};
    for (int i = 0; flag->choices[i]; i++)
        buffer_printf(&list, "%s%s", i > 0 ? ", " : "", flag->choices[i]);
    error_set(err, "--%s: '%s' is not one of %s", flag->name, value, buffer_string(&list));
    buffer_free(&list);
    return false;
}

/* Takes the value from `attached`, or failing that from the next word. */
static bool use_flag(struct arguments *args, const struct flag *flag, const char *attached,
                     char ***next_word, struct error *err)
{
    const char *value = attached;
    if (!flag->value && value)
        return fail(err, "--%s takes no value", flag->name);
    if (flag->value && !value) {
        if (!**next_word)
            return fail(err, "--%s needs a value", flag->name);
        value = *(*next_word)++;
    }
    if (value && flag->choices) {
        int choice = names_find(flag->choices, span_of(value));
        if (choice < 0)
            return refuse_choice(flag, value, err);
        value = flag->choices[choice];
    }
    args->uses[args->use_count++] = (struct flag_use){flag, value};
    return true;
}

static bool parse_long(struct arguments *args, const char *name, char ***next_word,
                       struct error *err)
{
    size_t length = strcspn(name, "=");
    const struct flag *flag = find_name(args->flags, (struct span){name, length});
    if (!flag)
        return fail(err, "no such option: --%.*s", (int)length, name);
    return use_flag(args, flag, name[length] ? name + length + 1 : NULL, next_word, err);
}

static bool parse_letters(struct arguments *args, const char *letters, char ***next_word,
                          struct error *err)
{
    for (; *letters; letters++) {
        const struct flag *flag = find_letter(args->flags, *letters);
        if (!flag)
            return fail(err, "no such option: -%c", *letters);
        if (flag->value)
            return use_flag(args, flag, letters[1] ? letters + 1 : NULL, next_word, err);
        args->uses[args->use_count++] = (struct flag_use){flag, NULL};
    }
    return true;
}

static bool parse_words(const struct command *command, char **words, struct arguments *args,
                        struct error *err)
{
    bool flags_ended = false;
    while (*words && !args->wants_help) {
        char *word = *words++;
        if (flags_ended || word[0] != '-' || word[1] == '\0') {
            args->operands[args->operand_count++] = word;
            flags_ended |= command->flags_come_first || command->subcommands;
        } else if (strcmp(word, "--") == 0) {
            flags_ended = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            args->wants_help = true;
        } else if (word[1] == '-' ? !parse_long(args, word + 2, &words, err)
                                  : !parse_letters(args, word + 1, &words, err)) {
            return false;
        }
    }
    return true;
}

/* A trace that is not there may be pending in a journal. */
static bool check_input(const char *path, struct error *err)
{
    if (!path_is_standard(path) && access(path, F_OK) != 0 && !finish_journals_beside(path, err))
        return false;
    return path_is_standard(path) || access(path, F_OK) == 0 ||
           fail(err, "%s: %s", path, strerror(errno));
}

static bool check_flags(const struct arguments *args, struct error *err)
{
    for (const struct flag *flag = args->flags; flag->name; flag++) {
        if (flag->required && !argument_given(args, flag->name))
            return fail(err, "missing option --%s", flag->name);
    }
    for (int i = 0; i < args->use_count; i++) {
        const struct flag_use *use = &args->uses[i];
        if (use->value && use->flag->is_input && !check_input(use->value, err))
            return false;
    }
    return true;
}

static bool check_operands(const struct command *command, const struct arguments *args,
                           struct error *err)
{
    if (args->operand_count < command->min_operands)
        return fail(err, "missing argument: expected %s", command->operands);
    if (args->operand_count > command->max_operands)
        return fail(err, "unexpected argument '%s'", args->operands[command->max_operands]);
    for (int i = 0; command->operands_are_inputs && i < args->operand_count; i++) {
        if (!check_input(args->operands[i], err))
            return false;
    }
    return true;
}

bool arguments_parse(const struct command *command, char **words, struct arguments *args,
                     struct error *err)
{
    /* Each letter of a word can be a flag. */
    size_t most = 1;
    for (char **word = words; *word; word++)
        most += strlen(*word) + 1;

    *args = (struct arguments){
        .command = command,
        .flags = command_flags(command),
        .uses = calloc(most, sizeof *args->uses),
        .operands = calloc(most, sizeof *args->operands),
    };
    if (!args->uses || !args->operands)
        return fail_memory(err);
    if (!parse_words(command, words, args, err))
        return false;
    if (args->wants_help || command->subcommands)
        return true;
    return check_flags(args, err) && check_operands(command, args, err);
}

void arguments_free(struct arguments *args)
{
    free(args->uses);
    free(args->operands);
}

static const struct flag *declared_flag(const struct arguments *args, const char *name)
{
    const struct flag *flag = find_name(args->flags, span_of(name));
    assert(flag);
    return flag;
}

static const struct flag_use *last_use(const struct arguments *args, const char *name)
{
    const struct flag *flag = declared_flag(args, name);
    for (int i = args->use_count; i-- > 0;) {
        if (args->uses[i].flag == flag)
            return &args->uses[i];
    }
    return NULL;
}

bool argument_given(const struct arguments *args, const char *name)
{
    return last_use(args, name) != NULL;
}

const char *argument_text(const struct arguments *args, const char *name)
{
    const struct flag_use *use = last_use(args, name);
    return use ? use->value : declared_flag(args, name)->fallback;
}

const char *argument_each(const struct arguments *args, const char *name, int *position)
{
    const struct flag *flag = declared_flag(args, name);
    while (*position < args->use_count) {
        const struct flag_use *use = &args->uses[(*position)++];
        if (use->flag == flag)
            return use->value;
    }
    return NULL;
}

int argument_choice(const struct arguments *args, const char *name)
{
    const char *value = argument_text(args, name);
    return value ? names_find(declared_flag(args, name)->choices, span_of(value)) : -1;
}

bool argument_integer(const struct arguments *args, const char *name, int64_t min, int64_t max,
                      int64_t *number, struct error *err)
{
    const char *text = argument_text(args, name);
    if (!text)
        return true;

    char *end;
    errno = 0;
    int64_t value = strtoll(text, &end, 10);
    if (end == text || *end != '\0')
        return fail(err, "--%s: '%s' is not a whole number", name, text);
    if (errno == ERANGE || value < min || value > max)
        return fail(err, "--%s: %s is outside %" PRId64 " to %" PRId64, name, text, min, max);
    *number = value;
    return true;
}

bool argument_top(const struct arguments *args, size_t *top, struct error *err)
{
    int64_t number = 0;
    bool ok = argument_integer(args, "top", 0, INT64_MAX, &number, err);
    *top = number > 0 ? (size_t)number : SIZE_MAX;
    return ok;
}
