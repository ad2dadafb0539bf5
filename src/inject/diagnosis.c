#include "inject/diagnosis.h"

#include "analysis/deadlock.h"
#include "base/file.h"
#include "inject/mapping.h"
#include "inject/session.h"
#include "inject/session_parts.h"
#include "inject/threads.h"
#include "inject/watchdog.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum {
    QUEUED_LAUNCHES_NAMED = 4,
};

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

void diagnosis_report_status(struct launch_files *files, uint64_t stuck_seconds)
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
}

/* The running kernels may be waiting for one that is queued behind them. */
static void name_queued_launch(const struct trace_launch *launch)
{
    static atomic_uint count;
    if (count++ < QUEUED_LAUNCHES_NAMED)
        log_notice("Launch %" PRIu64 ", %.200s, had not begun.", launch->launch_id,
                   launch->kernel->unmangled_name);
}

bool diagnosis_explain(const struct launch_files *files, const struct analysis *analysis,
                       void *state, const char *incomplete, struct buffer *json, struct error *err)
{
    bool is_hang = analysis == &deadlock_analysis;
    if (!incomplete || (is_hang && incomplete != watchdog_verdict()))
        return true;
    if (!files->has_begun) {
        if (is_hang)
            name_queued_launch(&files->launch);
        return true;
    }

    const struct kernel *kernel = files->kernel;
    struct error ignored;
    struct kernel_code *code =
        kernel_code_new(kernel->image->cubin, kernel->facts.mangled_name, &ignored);
    struct scene scene = {
        .cause = incomplete,
        .code = code,
        .folded_records = files->folded.records,
        .excerpts = files->excerpts,
        .excerpt_count = TRACE_ROLES,
        .mapping_of = is_illegal_address(incomplete) ? mapping_of : NULL,
    };
    struct buffer text = {0};
    bool ok = analysis->explain(state, &scene, &text, json, err);
    if (ok)
        log_notice("%.*s", (int)text.size - 1, text.data);
    kernel_code_free(code);
    buffer_free(&text);
    return ok;
}
