#include "run/run_lock.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

static bool is_file_at(int fd, const char *path)
{
    struct stat opened;
    struct stat named;
    return fstat(fd, &opened) == 0 && stat(path, &named) == 0 && file_is_same(&opened, &named);
}

void run_lock_take(struct run_lock *lock, const char *folder)
{
    *lock = (struct run_lock){0};
    buffer_printf(&lock->path, "%s.cutracer_lock", folder);
    const char *path = buffer_string(&lock->path);
    /* The last holder removes the file, so one that was waited for may be gone. */
    while ((lock->fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666)) >= 0 &&
           TEMP_FAILURE_RETRY(flock(lock->fd, LOCK_EX)) == 0 && !is_file_at(lock->fd, path))
        close(lock->fd);
}

void run_lock_release(struct run_lock *lock)
{
    if (lock->fd >= 0) {
        unlink(lock->path.data);
        /* Another thread may have forked, and its child has the file open too. */
        flock(lock->fd, LOCK_UN);
        close(lock->fd);
    }
    buffer_free(&lock->path);
    lock->fd = -1;
}
