#include "inject/process/session.h"

#include "base/span.h"
#include "inject/process/log_file.h"
#include "inject/process/output_folder.h"
#include "inject/process/session_parts.h"
#include "run/file_names.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* Constant after session_start, except in a forked child, which has one thread. */
static struct config config;
static struct output_folder folder = OUTPUT_FOLDER_UNCLAIMED;
static bool has_folder;
static bool is_forked;
static char start_time[sizeof "YYYYMMDD_HHMMSS"];

const struct config *session_config(void)
{
    return &config;
}

struct delay_config *session_delay_config(void)
{
    return &config.delay;
}

bool session_is_forked(void)
{
    return is_forked;
}

const char *session_time(void)
{
    return start_time;
}

int session_rank(void)
{
    return folder.job.rank;
}

static char *join(const struct buffer *prefix, const char *name)
{
    char *path;
    return asprintf(&path, "%s%s", prefix->data, name) >= 0 ? path : NULL;
}

bool session_path(const char *name, struct output_path *path, struct error *err)
{
    *path = (struct output_path){0};
    if (!has_folder)
        return fail(err, "%s: this process has no output folder", name);
    *path = (struct output_path){join(&folder.absolute, name), join(&folder.shown, name)};
    if (path->open && path->shown)
        return true;
    output_path_free(path);
    return fail_memory(err);
}

void output_path_free(struct output_path *path)
{
    free(path->open);
    free(path->shown);
    *path = (struct output_path){0};
}

/* In the run's folder, since a full disk may have refused the process one of its own. */
void session_mark_lost_lines(void)
{
    struct buffer path = {0};
    buffer_printf(&path, "%s" LOST_LINES_PREFIX "%s_%d", folder.run.data ? folder.run.data : "",
                  start_time, getpid());
    int fd =
        folder.run.data ? open(buffer_string(&path), O_WRONLY | O_CREAT | O_CLOEXEC, 0666) : -1;
    if (fd >= 0)
        close(fd);
    buffer_free(&path);
}

static void leave_to_parent(void)
{
    is_forked = true;
    has_folder = false;
    output_folder_release(&folder);
}

static void note_start_time(void)
{
    time_t now = time(NULL);
    struct tm local;
    strftime(start_time, sizeof start_time, "%Y%m%d_%H%M%S", localtime_r(&now, &local));
}

/* A folder that cannot be used is a mistake in the settings, but a full disk is not. */
static bool open_output(struct error *err)
{
    has_folder = output_folder_claim(&folder, config.output_dir, err);
    if (has_folder && log_open(err))
        return true;
    if (errno != ENOSPC && errno != EDQUOT)
        return fail_at(err, "CUTRACER_OUTPUT_DIR");
    log_file_report(err);
    return true;
}

static void write_notices(struct buffer *warnings)
{
    struct span rest = span_of(buffer_string(warnings));
    for (struct span line; span_take_item(&rest, '\n', &line) && line.size > 0;)
        log_warning("%.*s", SPAN_ARGS(line));

    if (has_folder && folder.was_created)
        log_info("INFO: Created the output directory %s", config.output_dir);
    if (folder.moved.message[0])
        log_notice("%s", folder.moved.message);
    if (folder.not_moved.message[0])
        log_unchecked("%s", folder.not_moved.message);
    if (has_folder && folder.was_taken)
        log_notice("another process has the output folder; this one writes to %s",
                   folder.shown.data);
}

bool session_start(struct error *err)
{
    note_start_time();
    pthread_atfork(NULL, NULL, leave_to_parent);

    struct buffer summary = {0};
    struct buffer warnings = {0};
    bool ok = config_load(&config, &summary, &warnings, err) && open_output(err);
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

void session_describe(struct buffer *strings)
{
    const char *texts[] = {folder.absolute.data, folder.shown.data, log_path(), manifest_path()};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        buffer_puts(strings, has_folder && texts[i] ? texts[i] : "");
        buffer_putc(strings, '\0');
    }
}

bool session_load_settings(void)
{
    struct buffer ignored = {0};
    struct error err;
    bool ok = config_load(&config, &ignored, &ignored, &err);
    buffer_free(&ignored);
    return ok;
}

void session_resume(const char *strings)
{
    const char *shown = strings + strlen(strings) + 1;
    const char *log = shown + strlen(shown) + 1;
    note_start_time();
    buffer_puts(&folder.absolute, strings);
    buffer_puts(&folder.shown, shown);
    buffer_puts(&folder.run, strings);
    buffer_string(&folder.run);
    buffer_string(&folder.shown);
    has_folder = *buffer_string(&folder.absolute) && !folder.shown.failed;
    log_resume(log);
    manifest_resume(log + strlen(log) + 1);
}
