/* This file's functions run on the server's thread. */
#include "cli/timeline.h"

#include "base/file.h"
#include "base/threads.h"
#include "cli/terminal.h"
#include "timeline/newest.h"

/* A trace counts as written once it has not changed for this long. */
#define QUIET_TIME MILLISECONDS(300)

/* A file server's clock may be ahead of ours. */
static bool is_being_written(const char *path)
{
    uint64_t written = file_modification_time(path);
    uint64_t now = epoch_now();
    return now < written + QUIET_TIME && written < now + QUIET_TIME;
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
