#include "cli/trials.h"

#include "base/file.h"
#include "cli/environment.h"
#include "run/run.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    SHOWN_LINES = 20,
    MAX_OUTPUT_BYTES = 256 << 20,
};

static bool apply_flags(const struct arguments *args, struct error *err)
{
    for (int i = 0; i < args->use_count; i++) {
        const struct flag_use *use = &args->uses[i];
        for (const struct setting *setting = settings; use->value && setting->variable; setting++) {
            if (strcmp(setting->flag, use->flag->name) == 0 &&
                !environment_apply(setting, use->value, err))
                return fail_at(err, "--%s", setting->flag);
        }
    }
    return true;
}

static bool make_folder(struct trials *trials, struct error *err)
{
    if (!file_make_temporary_folder(&trials->folder, err))
        return false;
    buffer_printf(&trials->output_path, "%s/printed.txt", trials->folder.data);
    buffer_printf(&trials->delay_path, "%s/delays.json", trials->folder.data);
    return trials->output_path.failed || trials->delay_path.failed ? fail_memory(err) : true;
}

static bool turn_delays_on(struct error *err)
{
    const char *others = setting_getenv("CUTRACER_ANALYSIS");
    struct buffer analyses = {0};
    buffer_printf(&analyses, "%s%srandom_delay", others ? others : "", others ? "," : "");
    bool ok = environment_set("CUTRACER_ANALYSIS", buffer_string(&analyses), err);
    buffer_free(&analyses);
    unsetenv("CUTRACER_DELAY_DUMP_PATH");
    unsetenv("CUTRACER_DELAY_LOAD_PATH");
    return ok;
}

/* Unless the user asks for the runs' files, they are few and go with the folder. */
static bool direct_files(const struct trials *trials, struct error *err)
{
    return setting_getenv("CUTRACER_OUTPUT_DIR") ||
           (environment_set("CUTRACER_OUTPUT_DIR", trials->folder.data, err) &&
            environment_offer("CUTRACER_TRACE_FORMAT", "none", err) &&
            environment_offer("CUTRACER_CPU_CALLSTACK", "0", err));
}

int trials_open(struct trials *trials, const struct arguments *args, char *const *words,
                struct error *err)
{
    *trials = (struct trials){
        .run.words = words,
        .chooses_dump = !setting_getenv("CUTRACER_DUMP_CUBIN"),
    };
    int64_t timeout_s;
    if (!argument_integer(args, "timeout", 1, INT_MAX, &timeout_s, err) || !apply_flags(args, err))
        return EXIT_USAGE;
    if (!environment_inject(argument_text(args, "cutracer-so"), err) || !make_folder(trials, err) ||
        !turn_delays_on(err) || !direct_files(trials, err))
        return EXIT_ERROR;
    trials->run.timeout_s = (unsigned)timeout_s;
    trials->run.output_path = argument_given(args, "verbose") ? NULL : trials->output_path.data;
    return EXIT_OK;
}

void trials_close(struct trials *trials)
{
    /* Reading the last run waits for the files of a command that ended suddenly. */
    struct messages unused = {0};
    struct error ignored;
    if (trials->has_run)
        trials_list_unchecked(&unused, &ignored);
    messages_free(&unused);
    file_remove_temporary_folder(&trials->folder);
    buffer_free(&trials->output_path);
    buffer_free(&trials->delay_path);
}

/* The library's fatal exit would otherwise pass for the command's own. */
bool trials_run(struct trials *trials, struct run_result *result, struct error *err)
{
    if (!environment_check(err) || !environment_begin_run(err))
        return false;
    environment_clear_earlier_run(!trials->has_run);
    trials->has_run = true;
    return command_run(&trials->run, result, err);
}

bool trials_list_unchecked(struct messages *unchecked, struct error *err)
{
    const char *folder = getenv("CUTRACER_OUTPUT_DIR");
    struct run run = {0};
    bool ok = !folder || access(folder, F_OK) != 0 || run_read(&run, folder, err);
    omissions_list(&run.omissions, unchecked);
    run_free(&run);
    return ok;
}

bool trials_dump_cubins(struct trials *trials, bool dumps, struct error *err)
{
    return !trials->chooses_dump || environment_set("CUTRACER_DUMP_CUBIN", dumps ? "1" : "0", err);
}

void trials_show_output(const struct trials *trials)
{
    struct buffer printed = {0};
    struct error ignored;
    if (trials->run.output_path)
        file_read(trials->run.output_path, MAX_OUTPUT_BYTES, &printed, &ignored);

    struct span rest = span_trim((struct span){buffer_string(&printed), printed.size});
    size_t start = rest.size;
    for (int lines = 0; start > 0; start--) {
        if (rest.text[start - 1] == '\n' && ++lines == SHOWN_LINES)
            break;
    }
    rest = span_between(rest.text + start, span_end(rest));
    for (struct span line; rest.size > 0 && span_take_item(&rest, '\n', &line);)
        printf("  | %.*s\n", SPAN_ARGS(line));
    buffer_free(&printed);
}
