/* This file's functions run on the server's thread. */
#include "cli/timeline.h"

#include "cli/terminal.h"
#include "timeline/newest.h"

#include <sys/stat.h>

/* A trace counts as written once it has not changed for this long. */
static const double QUIET_SECONDS = 0.3;

static bool is_being_written(const char *path)
{
    struct stat status;
    struct timespec now;
    if (stat(path, &status) != 0 || !timespec_get(&now, TIME_UTC))
        return false;
    double age = difftime(now.tv_sec, status.st_mtime) +
                 1e-9 * (double)(now.tv_nsec - status.st_mtim.tv_nsec);
    return age > -QUIET_SECONDS && age < QUIET_SECONDS;
}

static const char *shown_name(void *context)
{
    const struct trace_follower *follower = context;
    return follower->newest.size > 0 ? follower->newest.data : follower->path;
}

static bool find_version(void *context, struct trace_version *version, struct error *err)
{
    struct trace_follower *follower = context;
    buffer_free(&follower->newest);
    if (!find_newest_trace(follower->path, &follower->newest, err) ||
        !snapshot_version(follower->newest.data, version, err))
        return false;
    return !is_being_written(follower->newest.data) ||
           fail(err, "%s is not complete yet", follower->newest.data);
}

static bool append_to_content(void *context, const char *bytes, size_t count)
{
    struct buffer *content = context;
    buffer_append(content, bytes, count);
    return !content->failed;
}

static bool draw(void *context, const struct trace_version *version, struct buffer *content,
                 struct error *err)
{
    (void)version;
    struct trace_follower *follower = context;
    struct trace_reader_options reading = {.warn = terminal_warn};
    struct warp_timeline *timeline =
        warp_timeline_load(follower->newest.data, &follower->options, reading, err);
    if (!timeline)
        return false;
    bool ok = warp_timeline_write(timeline, append_to_content, content) || fail_memory(err);
    warp_timeline_free(timeline);
    return ok;
}

struct viewer_source follower_source(struct trace_follower *follower)
{
    return (struct viewer_source){shown_name, find_version, draw, follower};
}
