#include "inject/output/diagnosis.h"

#include "analysis/hang/deadlock.h"
#include "base/file.h"
#include "base/threads.h"
#include "inject/output/mapping.h"
#include "inject/process/log.h"
#include "inject/process/session.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool append_status(struct launch_files *files, const struct buffer *line, struct error *err)
{
    char name[NAME_MAX + 1];
    struct output_path path;
    launch_files_name(files, "_warp_status_summary.ndjson", name);
    if (!session_path(name, &path, err))
        return false;
    int mode = files->status_bytes > 0 ? O_APPEND : O_TRUNC;
    int fd = open(path.open, O_WRONLY | O_CREAT | O_CLOEXEC | mode, 0666);
    bool ok = (fd >= 0 && file_write_all(fd, line->data, line->size)) ||
              fail(err, "%s: %s", path.shown, strerror(errno));
    if (fd >= 0)
        close(fd);
    output_path_free(&path);
    return ok;
}

static bool explain(const struct launch_files *files, const struct analysis *analysis, void *state,
                    const char *cause, uint64_t folded_records, struct buffer *json,
                    struct error *err)
{
    const struct kernel *kernel = files->kernel;
    struct error ignored;
    struct kernel_code *code =
        kernel_code_new(kernel->image->cubin, kernel->info.mangled_name, &ignored);
    struct launch_end end = {
        .cause = cause,
        .code = code,
        .folded_records = folded_records,
        .excerpts = files->excerpts,
        .excerpt_count = TRACE_ROLES,
        .mapping_of = is_illegal_address(cause) ? mapping_of : NULL,
    };
    struct buffer text = {0};
    bool ok = analysis->explain(state, &end, &text, json, err);
    if (ok)
        log_notice("%.*s", (int)text.size - 1, text.data);
    kernel_code_free(code);
    buffer_free(&text);
    return ok;
}

static bool find_explanation(const struct launch_files *files, struct output_path *path,
                             struct error *err)
{
    char name[NAME_MAX + 1];
    launch_files_name(files, deadlock_analysis.file_suffix, name);
    return session_path(name, path, err);
}

/* The file is written now, since someone else may end the process first. */
static void explain_wait(const struct launch_files *files, const char *hope)
{
    char cause[200];
    struct buffer json = {0};
    struct output_path path = {0};
    struct error err;
    snprintf(cause, sizeof cause, "its wait may yet be ended by %s", hope);
    if (!explain(files, &deadlock_analysis, files->analyses[ANALYSIS_DEADLOCK], cause, 0, &json,
                 &err) ||
        !find_explanation(files, &path, &err) ||
        !file_replace(path.open, json.data, json.size, &err))
        log_warning("the explanation of a wait was not written: %s", err.message);
    output_path_free(&path);
    buffer_free(&json);
}

/* A wait that has ended was no hang. */
static void remove_explanation(const struct launch_files *files)
{
    struct output_path path = {0};
    struct error ignored;
    if (find_explanation(files, &path, &ignored) && unlink(path.open) == 0)
        log_notice("Launch %" PRIu64 " has ended after its wait.", files->launch.launch_id);
    output_path_free(&path);
}

void diagnosis_report_status(struct launch_files *files, uint64_t stuck_seconds, const char *hope)
{
    struct deadlock *deadlock = files->analyses[ANALYSIS_DEADLOCK];
    if (!deadlock)
        return;
    bool as_text = session_config()->format == FORMAT_TEXT;
    struct buffer status = {0};
    struct warp_counts counts = {0};
    struct error err;
    bool ok = warp_status_write(deadlock, epoch_now(), as_text, &status, &counts, &err);
    if (stuck_seconds > 0)
        log_notice("Possible kernel hang: launch_id=%" PRIu64 " — state(looping=%" PRIu64
                   ", barrier=%" PRIu64 ", progressing=%" PRIu64 ") for %" PRIu64 " seconds.",
                   files->launch.launch_id, counts.looping, counts.barrier, counts.progressing,
                   stuck_seconds);
    if (ok && as_text)
        log_lines(&status);
    else if (!ok || !append_status(files, &status, &err))
        log_warning("the warp status was not written: %s", err.message);
    files->status_bytes += status.size;
    buffer_free(&status);
    if (hope)
        explain_wait(files, hope);
}

bool diagnosis_explain(const struct launch_files *files, const struct analysis *analysis,
                       void *state, const char *incomplete, struct buffer *json, struct error *err)
{
    bool is_hang = analysis == &deadlock_analysis;
    if (is_hang && !incomplete && files->status_bytes > 0)
        remove_explanation(files);
    if (!incomplete || !files->has_begun ||
        (is_hang && !stop_is_hang(stop_from_reason(incomplete).kind)))
        return true;
    return explain(files, analysis, state, incomplete, files->folded.records, json, err);
}
