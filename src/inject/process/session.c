#include "inject/process/session.h"

#include "run/file_names.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Constant after start-up, except in a forked child, which has one thread. */
static struct session session;

struct session *session_to_fill(void)
{
    return &session;
}

const struct config *session_config(void)
{
    return &session.config;
}

bool session_is_forked(void)
{
    return session.is_forked;
}

const char *session_time(void)
{
    return session.start_time;
}

int session_rank(void)
{
    return session.rank;
}

static char *join(const char *prefix, const char *name)
{
    char *path;
    return asprintf(&path, "%s%s", prefix, name) >= 0 ? path : NULL;
}

bool session_path(const char *name, struct output_path *path, struct error *err)
{
    *path = (struct output_path){0};
    if (!session.folder)
        return fail(err, "%s: this process has no output folder", name);
    *path = (struct output_path){join(session.folder, name), join(session.shown_folder, name)};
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
    if (!session.run_folder)
        return;
    struct buffer path = {0};
    buffer_printf(&path, "%s" LOST_LINES_PREFIX "%s_%d", session.run_folder, session.start_time,
                  getpid());
    int fd = open(buffer_string(&path), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (fd >= 0)
        close(fd);
    buffer_free(&path);
}
