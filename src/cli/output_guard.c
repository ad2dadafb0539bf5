#include "cli/output_guard.h"

#include "base/file.h"
#include "cli/output.h"
#include "run/file_names.h"
#include "trace/convert.h"

#include <fts.h>
#include <unistd.h>

static bool names(const char *path, const struct stat *file)
{
    struct stat status;
    int found = path_is_standard(path) ? fstat(STDIN_FILENO, &status) : stat(path, &status);
    return found == 0 && file_is_same(&status, file);
}

/* Whether the path names something that writing would replace. */
static bool find_output(const char *path, struct stat *file)
{
    if (!output_is_file(path))
        return false;
    /* "new/../t" is t, but only once the command has made the folder. */
    struct error ignored;
    if (strstr(path, "/../"))
        file_make_parents(path, &ignored);
    return stat(path, file) == 0 && (S_ISREG(file->st_mode) || S_ISDIR(file->st_mode));
}

/* A trace or another file of a run, whether or not this command would get as far as reading it. */
static bool is_recorded(const FTSENT *entry)
{
    struct span name = span_of(entry->fts_name);
    enum trace_format format = format_of_name(entry->fts_name);
    if (run_file_of(entry->fts_name) != RUN_FILE_NONE)
        return true;
    if (format == FORMAT_TEXT)
        return span_take(&name, "kernel_");
    return format != FORMAT_NONE || span_take(&name, "cutracer_manifest_") ||
           span_ends_with(name, ".cubin") || strstr(entry->fts_path, ".clp/");
}

static bool holds(const char *folder, const struct stat *file)
{
    bool found = false;
    FTS *walk = fts_open((char *[]){(char *)folder, NULL},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    for (const FTSENT *entry; walk && !found && (entry = fts_read(walk));)
        found = is_recorded(entry) && names(entry->fts_path, file);
    if (walk)
        fts_close(walk);
    return found;
}

static bool is_input(const struct arguments *args, bool (*test)(const char *, const struct stat *),
                     const struct stat *file)
{
    bool found = false;
    for (int i = 0; args->command->operands_are_inputs && i < args->operand_count; i++)
        found = found || test(args->operands[i], file);
    for (int i = 0; i < args->use_count; i++)
        found = found || (args->uses[i].flag->is_input && test(args->uses[i].value, file));
    return found;
}

bool guard_output(const struct arguments *args, const char *path, struct error *err)
{
    struct stat file;
    if (!find_output(path, &file))
        return true;
    draft_guard_target(path);
    return !(is_input(args, names, &file) || is_input(args, holds, &file)) ||
           fail(err, DRAFT_TARGET_IS_INPUT, path);
}

bool guard_words(const char *path, char *const *words, struct error *err)
{
    struct stat file;
    for (bool exists = find_output(path, &file); exists && *words; words++) {
        if (names(*words, &file))
            return fail(err, DRAFT_TARGET_IS_INPUT, path);
    }
    return true;
}

/* The folder that a file is to go in. */
static bool find_parent(const char *path, struct stat *parent)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(basename(path) - path), path);
    return stat(folder, parent) == 0;
}

bool guard_pair(const char *path, const char *other, struct error *err)
{
    if (!output_is_file(path) || !output_is_file(other))
        return true;
    struct stat one;
    struct stat two;
    bool are_one = strcmp(path, other) == 0;
    if (stat(path, &one) == 0)
        are_one = S_ISREG(one.st_mode) && names(other, &one);
    else if (find_parent(path, &one) && find_parent(other, &two))
        are_one = file_is_same(&one, &two) && strcmp(basename(path), basename(other)) == 0;
    return !are_one || fail(err, "%s is named for two outputs", path);
}

/* With `>>`, a command would read its own output without end. */
static bool guard_standard_output(const struct arguments *args, struct error *err)
{
    struct stat file;
    return fstat(STDOUT_FILENO, &file) != 0 || !S_ISREG(file.st_mode) ||
           !is_input(args, names, &file) || fail(err, "standard output is one of the inputs");
}

bool guard_outputs(const struct arguments *args, struct error *err)
{
    for (const struct flag *flag = args->flags; flag->name; flag++) {
        const char *path = flag->is_output ? argument_text(args, flag->name) : NULL;
        if (!guard_output(args, path, err))
            return false;
        for (const struct flag *other = args->flags; other < flag; other++) {
            if (other->is_output && !guard_pair(path, argument_text(args, other->name), err))
                return false;
        }
    }
    return guard_standard_output(args, err);
}
