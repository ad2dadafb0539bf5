#include "inject/output/diagnosis.h"

#include "analysis/hang/deadlock.h"
#include "base/file.h"
#include "base/threads.h"
#include "inject/output/launch_reports.h"
#include "inject/process/log.h"
#include "inject/process/session.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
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

static void write_status(struct launch_files *files, struct deadlock *deadlock,
                         uint64_t stuck_seconds)
{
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
}

/* The status counts the warps that send records, which marked ones do not. */
void diagnosis_report_status(struct launch_files *files, uint64_t stuck_seconds,
                             const char *outside_cause)
{
    struct deadlock *deadlock = files->analyses.states[ANALYSIS_DEADLOCK];
    if (!deadlock)
        return;
    if (files->waits.count == 0)
        write_status(files, deadlock, stuck_seconds);
    if (outside_cause)
        launch_reports_explain_wait(files, outside_cause);
}
