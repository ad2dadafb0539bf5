#include "inject/process/startup.h"

#include "base/span.h"
#include "config/settings.h"
#include "inject/process/callstack.h"
#include "inject/process/kernel_events.h"
#include "inject/process/log.h"
#include "inject/process/manifest.h"
#include "inject/process/output_folder.h"
#include "inject/process/session.h"

#include <errno.h>
#include <pthread.h>
#include <time.h>

static struct output_folder folder = OUTPUT_FOLDER_UNCLAIMED;

static void adopt_folder(bool is_usable)
{
    struct session *session = session_to_fill();
    session->folder = is_usable ? folder.absolute.data : NULL;
    session->shown_folder = folder.shown.data;
    session->run_folder = folder.run.data;
    session->rank = folder.job.rank;
}

static void leave_to_parent(void)
{
    struct session *session = session_to_fill();
    session->is_forked = true;
    session->folder = NULL;
    output_folder_release(&folder);
}

static void note_start_time(void)
{
    struct session *session = session_to_fill();
    time_t now = time(NULL);
    struct tm local;
    strftime(session->start_time, sizeof session->start_time, "%Y%m%d_%H%M%S",
             localtime_r(&now, &local));
}

/* A folder that cannot be used is a mistake in the settings, but a full disk is not. */
static bool open_output(struct error *err)
{
    bool is_claimed = output_folder_claim(&folder, session_config()->output_dir, err);
    adopt_folder(is_claimed);
    if (is_claimed && log_open(err))
        return true;
    if (errno != ENOSPC && errno != EDQUOT)
        return fail_at(err, "CUTRACER_OUTPUT_DIR");
    log_report_loss(err);
    return true;
}

static void write_notices(struct buffer *warnings)
{
    struct session *session = session_to_fill();
    struct span rest = span_of(buffer_string(warnings));
    for (struct span line; span_take_item(&rest, '\n', &line) && line.size > 0;)
        log_warning("%.*s", SPAN_ARGS(line));

    if (session->folder && folder.was_created)
        log_info("INFO: Created the output directory %s", session->config.output_dir);
    if (folder.moved.message[0])
        log_notice("%s", folder.moved.message);
    if (folder.not_moved.message[0])
        log_unchecked("%s", folder.not_moved.message);
    if (session->folder && folder.was_taken)
        log_notice("another process has the output folder; this one writes to %s",
                   folder.shown.data);
}

bool session_start(struct error *err)
{
    struct session *session = session_to_fill();
    note_start_time();
    pthread_atfork(NULL, NULL, leave_to_parent);

    struct buffer summary = {0};
    struct buffer warnings = {0};
    bool ok = config_load(&session->config, &summary, &warnings, err) && open_output(err);
    job_append_line(&folder.job, &summary);
    if (ok)
        log_lines(&summary);
    output_folder_settle(&folder, log_path());
    if (ok) {
        write_notices(&warnings);
        kernel_events_open();
        callstack_prepare();
    }
    buffer_free(&summary);
    buffer_free(&warnings);
    return ok;
}

/* A finisher writes only beside its journal, so it needs no setting that is a path. */
void session_describe(struct buffer *strings)
{
    buffer_append(strings, folder.shown.data, folder.shown.size + 1);
    for (const struct setting *setting = settings; setting->variable; setting++) {
        const char *value = setting_getenv(setting->variable);
        if (!value && setting->old_variable)
            value = setting_getenv(setting->old_variable);
        if (value && setting->type != SETTING_PATH)
            buffer_printf(strings, "%s%c%s%c", setting->variable, 0, value, 0);
    }
}

/* Absent unless the setting is stored. */
static struct span stored_value(struct span stored, const struct setting *setting)
{
    for (struct span name, value;
         span_take_item(&stored, '\0', &name) && span_take_item(&stored, '\0', &value);) {
        if (setting->type != SETTING_PATH && span_is(name, setting->variable))
            return value;
    }
    return (struct span){0};
}

bool session_load_settings(struct span stored, struct error *err)
{
    if (stored.size > 0 && stored.text[stored.size - 1] != '\0')
        return fail(err, "the settings end early");
    for (const struct setting *setting = settings; setting->variable; setting++) {
        struct span value = stored_value(stored, setting);
        if (setting->old_variable)
            unsetenv(setting->old_variable);
        if (setenv(setting->variable, value.size > 0 ? value.text : "", true) != 0)
            return fail_memory(err);
    }
    struct buffer ignored = {0};
    bool ok = config_load(&session_to_fill()->config, &ignored, &ignored, err);
    buffer_free(&ignored);
    return ok;
}

void session_resume(const char *own_folder, const char *shown_folder, const char *log)
{
    struct session *session = session_to_fill();
    note_start_time();
    /* With no run_folder: the journal that is kept is the sign of a finisher's lost lines. */
    session->folder = own_folder;
    session->shown_folder = shown_folder;
    log_resume(log);
}
