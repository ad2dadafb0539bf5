#include "viewer/chrome_file.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool drain_to_file(void *context, const char *bytes, size_t count)
{
    struct chrome_file *file = context;
    if (file_write_all(file->fd, bytes, count))
        return true;
    file->cause = errno;
    return false;
}

bool chrome_file_open(struct chrome_file *file, const char *path, struct error *err)
{
    *file = (struct chrome_file){.trace = {.drain = drain_to_file, .context = file}};
    snprintf(file->path, sizeof file->path, "%s", path);
    file->fd =
        open(draft_begin(&file->draft, path), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file->fd < 0)
        return draft_end(&file->draft, fail(err, "%s: %s", path, strerror(errno)), err);
    chrome_begin_document(&file->trace);
    return true;
}

bool chrome_file_close(struct chrome_file *file, struct error *err)
{
    chrome_end_document(&file->trace);
    int cause = file->trace.pending.failed ? ENOMEM : file->cause;
    chrome_free(&file->trace);

    if (close(file->fd) != 0 && cause == 0)
        cause = errno;
    bool is_whole = cause == 0 || fail(err, "%s: %s", file->path, strerror(cause));
    return draft_end(&file->draft, is_whole, err);
}
