#include "inject/process/log_file.h"

#include "base/file.h"
#include "inject/process/session.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

bool log_file_open(struct log_file *file, const char *name, struct error *err)
{
    if (!session_path(name, &file->path, err))
        return false;
    struct rlimit limit;
    file->size_limit = getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
    file->fd = open(file->path.open, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    return file->fd >= 0 || fail(err, "cannot create %s: %s", file->path.open, strerror(errno));
}

void log_file_reopen(struct log_file *file, const char *path)
{
    file->path = (struct output_path){strdup(path), strdup(path)};
    file->size_limit = UINT64_MAX; /* the finisher blocks the signal */
    file->fd = open(path, O_RDWR | O_APPEND | O_CLOEXEC);
    off_t size = lseek(file->fd, 0, SEEK_END);
    for (char last; size > 0 && pread(file->fd, &last, 1, size - 1) == 1 && last != '\n';)
        size--;
    file->size = (uint64_t)size;
    TEMP_FAILURE_RETRY(ftruncate(file->fd, size));
}

/* After the write, so that a kill never leaves the count too high. */
static void count_write(struct log_file *file)
{
    char count[32];
    snprintf(count, sizeof count, "%*" PRIu64, LOG_COUNT_WIDTH, ++file->write_count);
    TEMP_FAILURE_RETRY(pwrite(file->fd, count, LOG_COUNT_WIDTH, (off_t)file->count_offset));
}

/* Returns 0, or the cause of a failure. */
static int append(struct log_file *file, const struct buffer *lines)
{
    if (lines->failed)
        return ENOMEM;
    if (lines->size > file->size_limit - file->size)
        return EFBIG;
    if (file_write_all(file->fd, lines->data, lines->size)) {
        file->size += lines->size;
        if (file->count_offset > 0)
            count_write(file);
        return 0;
    }
    int cause = errno;
    TEMP_FAILURE_RETRY(ftruncate(file->fd, (off_t)file->size)); /* drops half a line */
    return cause;
}

bool log_file_write(struct log_file *file, const struct buffer *lines, struct error *err)
{
    /* A child may have inherited the mutex locked. */
    if (session_is_forked())
        return true;

    pthread_mutex_lock(&file->mutex);
    int cause = file->fd >= 0 ? append(file, lines) : 0;
    if (cause) {
        close(file->fd);
        file->fd = -1;
    }
    pthread_mutex_unlock(&file->mutex);

    return !cause || fail(err, "cannot write %s: %s", file->path.shown, strerror(cause));
}

bool log_file_is_open(struct log_file *file)
{
    pthread_mutex_lock(&file->mutex);
    bool is_open = file->fd >= 0;
    pthread_mutex_unlock(&file->mutex);
    return is_open;
}
